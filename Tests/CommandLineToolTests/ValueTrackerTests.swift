import ControlClient
import ControlProtocol
import Model
import Testing

struct ValueTrackerTests {
    private func value(_ writer: UInt8, version: Int64, key: String = "config") -> ValueSummary {
        ValueSummary {
            $0.key = key
            $0.from = PeerID(bytes: Array(repeating: writer, count: 32)) ?? .placeholder
            $0.version = version
            $0.body = Array("\(writer).\(version)".utf8)
        }
    }

    /// Gives the tracker the events, and returns what a reader is then told.
    private func told(by tracker: inout ValueTracker, after events: (EventType, ValueSummary)...) throws
        -> [String]
    {
        for (type, value) in events { _ = try tracker.take(DaemonEvent(type.event(value))) }
        var told: [String] = []
        while let event = try tracker.next() {
            let value: ValueSummary = try event.fields.decoded()
            told.append(
                event.type == .value ? String(decoding: value.body, as: UTF8.self) : "\(value.key) has gone")
        }
        return told
    }

    @Test func aReaderThatIsBehindGetsOnlyTheNewestOfEachWriter() throws {
        var tracker = ValueTracker(isNewestOnly: false)
        let events = try told(
            by: &tracker, after: (.value, value(1, version: 1)), (.value, value(2, version: 1)),
            (.value, value(1, version: 2)), (.value, value(3, version: 1)), (.valueGone, value(3, version: 2))
        )
        #expect(events == ["1.2", "2.1"])
    }

    @Test func afterARestartOnlyDifferencesAreTold() throws {
        var tracker = ValueTracker(isNewestOnly: false)
        let (kept, lost) = (value(1, version: 1), value(1, version: 1, key: "other"))
        _ = try told(by: &tracker, after: (.value, kept), (.value, lost))
        tracker.dropAll(but: [kept.identity])
        #expect(try told(by: &tracker, after: (.value, kept)) == ["other has gone"])
    }

    @Test func theNewestOfAKeyHidesTheOthersUntilItGoes() throws {
        var tracker = ValueTracker(isNewestOnly: true)
        #expect(try told(by: &tracker, after: (.value, value(1, version: 2))) == ["1.2"])
        #expect(try told(by: &tracker, after: (.value, value(2, version: 1))) == [])
        #expect(try told(by: &tracker, after: (.valueGone, value(1, version: 3))) == ["2.1"])
        #expect(try told(by: &tracker, after: (.valueGone, value(2, version: 4))) == ["config has gone"])
    }
}

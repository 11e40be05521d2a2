import ControlProtocol
import Model
import Testing

@testable import CommandLineTool
@testable import ControlClient

struct FilesTests {
    private let bob = String(repeating: "a", count: 52)

    private func event(done: Int, state: String = "running") -> JSONObject {
        [
            "type": "transfer.progress", "id": "1", "direction": "receive", "peer": bob, "peer_name": "bob",
            "trusted": false, "name": "x", "folder": false, "size": 100 << 20, "done": done, "state": state,
            "topic": "",
        ]
    }

    private func header(pathBytes: Int = 1, size: Int64 = 0, time: FileTime = FileTime(seconds: 1))
        -> TarHeader
    {
        TarHeader(
            path: [UInt8](repeating: 97, count: pathBytes), isFolder: false, isExecutable: false, size: size,
            modified: time)
    }

    @Test func aPathRecordStatesItsOwnLengthAndTheMemberItsSize() {
        for pathBytes in Array(101...110) + Array(495...510) + Array(985...1000) {
            let header = header(pathBytes: pathBytes, size: 513)
            var bytes: [UInt8] = []
            header.append(to: &bytes)
            let record = String(decoding: bytes[512...].dropLast(512).prefix { $0 != 0 }, as: UTF8.self)
            #expect(record.hasPrefix("\(record.utf8.count) path=a") && record.hasSuffix("a\n"))
            #expect(header.memberBytes == Int64(bytes.count + 1024))
        }
    }

    @Test func whatUstarCannotHoldGoesInRecords() {
        var bytes: [UInt8] = []
        header(size: 1 << 33, time: FileTime(seconds: 5, nanoseconds: 7)).append(to: &bytes)
        let records = String(decoding: bytes[512...].prefix { $0 != 0 }, as: UTF8.self)
        #expect(records == "19 size=8589934592\n21 mtime=5.000000007\n")
        #expect(header(size: (1 << 33) - 1).memberBytes == 512 + (1 << 33))
    }

    @Test(arguments: [(-2, 500_000_000, "-1.500000000"), (-1, 999_999_999, "-0.000000001"), (-1, 0, "-1")])
    func aTimeBefore1970CountsAwayFromZero(seconds: Int64, nanoseconds: Int, text: String) {
        var bytes: [UInt8] = []
        header(time: FileTime(seconds: seconds, nanoseconds: nanoseconds)).append(to: &bytes)
        let records = String(decoding: bytes[512...].prefix { $0 != 0 }, as: UTF8.self)
        #expect(records.hasSuffix(" mtime=\(text)\n"))
    }

    @Test(arguments: [
        (0.0, "0 B"), (999, "999 B"), (1000, "1.0 KiB"), (1_572_864, "1.5 MiB"), (356_515_840, "340 MiB"),
        (Double(Int.max), "8.0 EiB"),
    ])
    func sizesAreShort(bytes: Double, text: String) { #expect(bytes.asSize == text) }

    @Test func theRateLeavesOutWhatAResumedTransferStartsWith() throws {
        var meter = TransferMeter(bytesEach: Double(100 << 20))
        meter.follow(try TransferSummary(fields: event(done: 40 << 20)))
        _ = meter.line(title: "x", width: 79, now: .zero)
        meter.follow(try TransferSummary(fields: event(done: 50 << 20)))
        let later = Instant.zero + .seconds(2)
        let line = meter.line(title: "x", width: 79, now: later)
        #expect(line == "x [###########           ] 50%  50.0 MiB of 100 MiB  5.0 MiB/s  0:10 left")
        for width in 0...100 {
            #expect(
                meter.line(title: String(repeating: "写", count: 80), width: width, now: later).displayWidth
                    <= width)
        }
    }

    @Test func aGuestsTransferCountsAsComingFromAGuest() throws {
        let input = try CommandInput(DaemonEvent(event(done: 0)))
        #expect(input.isFromGuest && input.variables["PEERD_NAME"] == "bob")
    }
}

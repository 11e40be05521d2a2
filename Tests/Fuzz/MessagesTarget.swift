import Model

@testable import Session

/// A channel's bytes, read by `nextBatch` in pieces and by `next` whole: both must give the same.
enum MessagesTarget: FuzzTarget {
    private struct Reading: Equatable {
        var records: [MessageRecord] = []
        var accepted = 0
        var refusal: PeerError.Name?
    }

    static let name = "messages"
    static var words: [[UInt8]] { [WireSample.record(5).encoded, [1, 0, 1, 97], [2, 0, 0]] }

    static func seeds() throws -> [[UInt8]] {
        let alike = (1...6).flatMap { WireSample.record($0).encoded }
        return [try WireSample.records(), alike].flatMap { [[255, 255] + $0, [7, 40] + $0] }
    }

    static func run(_ input: [UInt8]) throws {
        guard input.count >= 2 else { return }
        let (bytes, isTrusted) = (input.dropFirst(2), input[0] % 2 == 1)
        let slow = try read(bytes, pieces: .max) {
            $0.next(within: isTrusted ? .trusted : .guest).map { [$0] } ?? []
        }
        let fast = try read(bytes, pieces: 1 + 4 * Int(input[0])) {
            $0.nextBatch(within: isTrusted ? .trusted : .guest, maxBytes: 4 * Int(input[1]))
        }
        check(fast == slow, "nextBatch agrees with next")
        check(slow.accepted == slow.records.count, "each message has one receipt")
        let again = try read(slow.records.flatMap(\.encoded)[...], pieces: .max) {
            $0.nextBatch(within: isTrusted ? .trusted : .guest, maxBytes: .max)
        }
        check(again.records == slow.records && again.refusal == nil, "messages read back")
    }

    private static func read(
        _ bytes: ArraySlice<UInt8>, pieces size: Int, with next: (MessageReceiver) -> [MessageRecord]
    ) throws -> Reading {
        let channel = Channel(id: 1, kind: .storedMessages, header: [], isOurs: false)
        let receiver = MessageReceiver(channel: channel) {}
        var reading = Reading()
        for start in stride(from: 0, to: bytes.count, by: size) {
            try channel.receive(bytes.dropFirst(start).prefix(size))
            while case let records = next(receiver), !records.isEmpty {
                reading.records += records
                receiver.settle(accepted: records.count)
            }
        }
        while let frame = channel.nextFrame(maxDataBytes: .max) {
            guard case .data(_, let receipts) = frame else { continue }
            var reader = ByteReader(receipts)
            while !reader.isAtEnd {
                check(reading.refusal == nil, "no receipt follows a refusal")
                let receipt = try Receipt(reading: &reader)
                (reading.accepted, reading.refusal) = (reading.accepted + receipt.accepted, receipt.refusal)
            }
        }
        return reading
    }
}

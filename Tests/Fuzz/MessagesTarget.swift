import Model

@testable import Session

/// A channel's bytes, read in batches as they come and singly once all have come: both must give the same.
enum MessagesTarget: FuzzTarget {
    private struct Reading: Equatable {
        var records: [MessageRecord] = []
        var accepted = 0
        var refusals: [PeerError.Name] = []
    }

    static let name = "messages"
    static var words: [[UInt8]] { [WireSample.record(5).encoded, [1, 0, 1, 97], [2, 0, 0]] }

    static func seeds() throws -> [[UInt8]] {
        let alike = (1...6).flatMap { WireSample.record($0).encoded }
        return [try WireSample.records(), alike].flatMap { [[255, 255] + $0, [7, 40] + $0] }
    }

    static func run(_ input: [UInt8]) throws {
        guard input.count >= 2 else { return }
        let bytes = input.dropFirst(2)
        let bounds: MessageReceiver.Bounds = input[0] % 2 == 1 ? .trusted : .guest
        let lane = input[1] % 2 == 1 ? nil : Lane(number: Int(input[1] / 2 % 2), run: Nonce(1))
        let slow = try read(bytes, on: lane, pieces: .max, within: bounds, maxBytes: 0)
        let fast = try read(
            bytes, on: lane, pieces: 1 + 4 * Int(input[0]), within: bounds, maxBytes: 4 * Int(input[1]))
        check(fast == slow, "batches agree with single messages")
        check(slow.accepted == slow.records.count, "each message has one receipt")
        let again = try read(
            slow.records.flatMap(\.encoded)[...], on: nil, pieces: .max, within: bounds, maxBytes: .max)
        check(again.records == slow.records && again.refusals.isEmpty, "messages read back")
    }

    private static func read(
        _ bytes: ArraySlice<UInt8>, on lane: Lane?, pieces size: Int, within bounds: MessageReceiver.Bounds,
        maxBytes: Int
    ) throws -> Reading {
        let memory = MemoryAccount(in: MemoryBudget(limit: MemoryBudget.leastLimit))
        let channel = Channel(id: 1, kind: .storedMessages, header: [], isOurs: false, memory: memory)
        let receiver = MessageReceiver(channel: channel, lane: lane) {}
        var reading = Reading()
        for start in stride(from: 0, to: bytes.count, by: size) {
            try channel.receive(bytes.dropFirst(start).prefix(size))
            while case let records = receiver.nextBatch(within: bounds, maxBytes: maxBytes, now: .zero),
                !records.isEmpty
            {
                reading.records += records
                receiver.settle(accepted: records.count)
            }
        }
        while let frame = channel.nextFrame(maxDataBytes: .max) {
            guard case .data(_, let receipts) = frame else { continue }
            var reader = ByteReader(receipts)
            while !reader.isAtEnd {
                check(
                    reading.refusals.allSatisfy { lane?.goesOn(after: $0) == true },
                    "no receipt follows a final refusal")
                let receipt = try Receipt(reading: &reader)
                reading.accepted += receipt.accepted
                if let refusal = receipt.refusal { reading.refusals.append(refusal) }
            }
        }
        return reading
    }
}

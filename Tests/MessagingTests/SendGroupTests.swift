import Model
import Testing

@testable import Mesh
@testable import Messaging

struct SendGroupTests {
    @Test(arguments: 1...50 as ClosedRange<UInt64>)
    func eachMessageEndsOnceWithItsOwnOutcomesInTheRecipientsOrder(seed: UInt64) {
        var random = SeededRandom(seed: seed)
        let (messageCount, recipientCount) = (
            Int.random(in: 1...12, using: &random), Int.random(in: 1...4, using: &random)
        )
        let options = SendOptions(
            recipients: Recipients(.all, isTrustedOnly: false), delivery: .stored, isQueued: false, ttl: nil,
            timeout: .zero, client: 1)
        let message = Message(id: MessageID(run: Nonce(1), counter: 1), topic: .none, body: [])
        let group = SendGroup(
            Array(repeating: MessageRecord(message, order: 0), count: messageCount), options: options,
            now: .zero)
        var reported: [[[String]]] = Array(repeating: [], count: messageCount)
        group.onEnd = { _, positions, result in
            for position in positions {
                reported[position].append((try? result.get().map(\.name)) ?? ["failed"])
            }
        }
        group.expect(recipients: recipientCount)

        var expected: [[String]] = Array(repeating: [], count: messageCount)
        var records: [(name: String?, recipient: Int, positions: Range<Int>)] = []
        for recipient in 0..<recipientCount {
            let isRepeat = recipient > 0 && Int.random(in: 0..<4, using: &random) == 0
            var start = 0
            while start < messageCount {
                let positions = start..<Int.random(in: start + 1...messageCount, using: &random)
                let name = isRepeat ? nil : "\(recipient) from \(start)"
                for position in positions { expected[position] += name.map { [$0] } ?? [] }
                records.append((name, recipient, positions))
                start = positions.upperBound
            }
        }
        for (name, recipient, positions) in records.shuffled(using: &random) {
            group.record(
                name.map { RecipientOutcome(Miss(query: $0, peer: nil, failure: .allAbsent)) },
                for: recipient, at: positions)
        }
        #expect(reported == expected.map { [$0] })
    }
}

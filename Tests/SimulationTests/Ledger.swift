import Model
import Session

/// Holds what each sender is told against what each recipient has.
final class Ledger {
    private struct Flow: Hashable {
        let run: Nonce
        let kind: Letter.Kind
        let machine: Int
    }

    private(set) var letters: [Letter] = []
    private unowned let world: World
    private var lastArrived: [Flow: UInt64] = [:]

    init(world: World) { self.world = world }

    func write(_ kind: Letter.Kind, bytes: Int, topic: Topic = .none, to contact: Contact) -> Letter {
        let body = Array(Filler.cut(bytes, for: letters.count))
        let letter = Letter(kind, number: letters.count, topic: topic, body: body, to: contact)
        letters.append(letter)
        return letter
    }

    func arrived(_ record: MessageRecord, at machine: Machine) {
        let message = record.message
        guard message.id.counter < letters.count, case let letter = letters[Int(message.id.counter)],
            case let sent = letter.record.message, letter.recipient == machine.identity,
            (sent.id, sent.topic, letter.record.order) == (message.id, message.topic, record.order),
            sent.body[...].isSame(as: message.body[...])
        else { return world.fail(.onceInOrder, "m\(machine.number) has a message that nobody sent it") }
        world.log("\(letter) arrives at m\(machine.number)")

        // A clone has its own disk, so each of the two may store a copy.
        if letter.kind == .live ? !letter.holders.isEmpty : letter.holders.contains(machine.number) {
            world.fail(.onceInOrder, "\(letter) arrives twice")
        }
        let flow = Flow(run: message.id.run, kind: letter.kind, machine: machine.number)
        if let last = lastArrived.updateValue(message.id.counter, forKey: flow), last > message.id.counter {
            world.fail(.onceInOrder, "\(letter) arrives after message \(last)")
        }
        letter.holders.append(machine.number)
        checkDenial(of: letter)
    }

    func reported(_ letter: Letter, _ outcome: MessageSender.Outcome) {
        world.log("\(letter) is \(outcome)")
        if letter.kind != .queued, letter.outcome != nil {
            world.fail(.truthfulReport, "\(letter) is reported twice")
        }
        letter.outcome = outcome
        switch outcome {
        case .delivered:
            if letter.holders.isEmpty { world.fail(.onceInOrder, "\(letter) is acknowledged, but not there") }
            let event: Tally.Event =
                switch letter.kind {
                case .stored: .storedDelivered
                case .live: .liveDelivered
                case .queued: .queuedDelivered
                }
            world.tally.count(event)
        case .failed(let reason, let mayHaveArrived):
            if reason == .timeout { world.tally.count(.messageTimedOut) }
            if reason == .peerFull || reason == .noListener { world.tally.count(.messageRefused) }
            if mayHaveArrived { world.tally.count(.messageInDoubt) }
            if reason == .protocolError { world.fail(.protocolKept, "\(letter) fails as a protocol error") }
            checkDenial(of: letter)
        }
    }

    /// Once the mesh is at rest.
    func close() {
        for letter in letters {
            let machine = letter.sender.machine
            if letter.kind == .queued, machine.number == machine.identity, letter.holders.isEmpty {
                world.fail(.onceInOrder, "\(letter) has left the outbox, but is not there")
            }
            if letter.kind != .queued, letter.sender.isAlive, letter.outcome == nil {
                world.fail(.truthfulReport, "\(letter) is never reported")
            }
        }
    }

    /// A queued message is tried again, so one try's failure says nothing of it.
    private func checkDenial(of letter: Letter) {
        guard letter.kind != .queued, case .failed(_, mayHaveArrived: false) = letter.outcome,
            !letter.holders.isEmpty
        else { return }
        world.fail(.truthfulReport, "\(letter) arrives, but its sender is told that it cannot have")
    }
}

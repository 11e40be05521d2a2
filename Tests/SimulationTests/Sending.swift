import Model
import Session

/// The real `MessageSender`s for one peer, fed as `Lanes` and `OutboxService` feed them.
final class Sending {
    private unowned let contact: Contact
    private let stored = MessageSender(kind: .storedMessages)
    private let live = MessageSender(kind: .liveMessages)
    private var awaited = 0
    private var isFeeding = false

    init(to contact: Contact) { self.contact = contact }

    var isAwaited: Bool { awaited > 0 }
    var hasQueued: Bool { daemon.machine.disk.outbox.contains { $0.recipient == contact.identity } }
    var isIdle: Bool { stored.isIdle && live.isIdle && !hasQueued }

    private var daemon: Daemon { contact.daemon }

    func use(_ multiplexer: Multiplexer) {
        stored.use(multiplexer)
        live.use(multiplexer)
        daemon.after(.zero) { [unowned self] in feed() }
    }

    /// The letters are of one kind.
    func send(_ letters: [Letter], timeout: Duration) {
        let wasIdle = isIdle
        if letters[0].kind == .queued {
            daemon.machine.disk.outbox += letters
            feed()
        } else {
            awaited += letters.count
            let sender = letters[0].kind == .live ? live : stored
            sender.send(letters.map(\.record), deadline: daemon.now + timeout) { [unowned self] in
                awaited -= $0.count
                for letter in letters[$0] { contact.world.ledger.reported(letter, $1) }
            }
            daemon.fire(noLaterThan: sender.deadline)
        }
        if wasIdle { contact.dialler.reset() } else { contact.dialler.advance() }
    }

    func failAll(_ reason: PeerError.Name) { for sender in [stored, live] { sender.failAll(reason) } }

    func runTimers() {
        stored.timerFired(now: daemon.now)
        live.timerFired(now: daemon.now)
        daemon.fire(noLaterThan: .earliest(stored.deadline, live.deadline))
    }

    /// What is delivered leaves the disk only some time after its batch, so a crash makes it go again.
    private func feed() {
        guard !isFeeding, contact.session.state == .connected, hasQueued else { return }
        isFeeding = true
        let batch = daemon.machine.disk.outbox.filter { $0.recipient == contact.identity }
        var (remaining, delivered) = (batch.count, Set<MessageID>())
        stored.send(batch.map(\.record), deadline: daemon.now + Limits.longestDuration, isChained: true) {
            [unowned self] indices, outcome in
            for letter in batch[indices] {
                contact.world.ledger.reported(letter, outcome)
                if outcome == .delivered { delivered.insert(letter.record.message.id) }
            }
            remaining -= indices.count
            guard remaining == 0 else { return }
            daemon.after(contact.world.dice.milliseconds(1, delivered.count == batch.count ? 200 : 5000)) {
                [unowned self] in
                daemon.machine.disk.outbox.removeAll { delivered.contains($0.record.message.id) }
                isFeeding = false
                feed()
            }
        }
    }
}

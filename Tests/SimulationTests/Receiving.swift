import Model
import Session

/// The real `MessageReceiver`s for one peer, read as `InboxService` and `LiveService` read them.
final class Receiving {
    private unowned let contact: Contact
    private var stored: MessageReceiver?
    private var live: MessageReceiver?
    private var liveMark: (run: Nonce, order: UInt64)?
    private var isCommitting = false

    init(from contact: Contact) { self.contact = contact }

    private var world: World { contact.world }
    private var machine: Machine { contact.daemon.machine }

    func accept(_ channel: Channel) {
        if channel.kind == .storedMessages {
            stored?.close()
            stored = MessageReceiver(channel: channel) { [unowned self] in commit() }
        } else {
            live?.close()
            live = MessageReceiver(channel: channel) { [unowned self] in handOver() }
        }
    }

    func sessionEnded() { (stored, live, liveMark) = (nil, nil, nil) }

    /// A crash may come before the write, or between the write and the receipt.
    private func commit() {
        guard !isCommitting, let receiver = stored, case let records = take(from: receiver), !records.isEmpty
        else { return }
        isCommitting = true
        contact.daemon.after(world.dice.milliseconds(0, 20)) { [unowned self] in
            let accepted = admit(records) { record in
                let run = record.message.id.run
                guard record.order > machine.disk.marks[run] ?? 0 else { return false }
                machine.disk.marks[run] = record.order
                return true
            }
            contact.daemon.after(world.dice.milliseconds(0, 20)) { [unowned self] in
                receiver.settle(accepted: accepted, refusal: accepted < records.count ? .peerFull : nil)
                isCommitting = false
                commit()
            }
        }
    }

    private func handOver() {
        guard let receiver = live, case let records = take(from: receiver), !records.isEmpty else { return }
        let accepted = admit(records) { record in
            let run = record.message.id.run
            guard liveMark?.run != run || record.order > liveMark?.order ?? 0 else { return false }
            liveMark = (run, record.order)
            return true
        }
        receiver.settle(accepted: accepted, refusal: accepted < records.count ? .noListener : nil)
    }

    private func take(from receiver: MessageReceiver) -> [MessageRecord] {
        var records: [MessageRecord] = []
        while case let more = receiver.nextAlike(isTrusted: true, maxBytes: world.setup.areGuests ? 0 : 4096),
            !more.isEmpty
        {
            records += more
        }
        return records
    }

    /// How many are accepted. While faults last, one may be refused.
    private func admit(_ records: [MessageRecord], isNew: (MessageRecord) -> Bool) -> Int {
        let refuses = world.isStormy && world.dice.chance(8)
        let accepted = refuses ? world.dice.number(0, records.count - 1) : records.count
        for record in records.prefix(accepted) {
            if isNew(record) {
                world.ledger.arrived(record, at: machine)
            } else {
                world.tally.count(.repeatDropped)
            }
        }
        return accepted
    }
}

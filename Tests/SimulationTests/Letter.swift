import Model
import Session

/// One message, with all that is known of its fate at both ends.
final class Letter: CustomStringConvertible {
    enum Kind { case stored, live, queued }

    let kind: Kind
    let record: MessageRecord
    let recipient: Int
    /// The last that its sender was told.
    var outcome: MessageSender.Outcome?
    /// The machines that have stored it or, if it is live, handed it over.
    var holders: [Int] = []
    /// The run that it was given to.
    unowned let sender: Daemon

    init(_ kind: Kind, number: Int, topic: Topic, body: [UInt8], to contact: Contact) {
        let run = kind == .queued ? contact.daemon.outboxRun : contact.daemon.hello.run
        let message = Message(id: MessageID(run: run, counter: UInt64(number)), topic: topic, body: body)
        (self.kind, record) = (kind, MessageRecord(message, order: UInt64(number + 1)))
        (sender, recipient) = (contact.daemon, contact.identity)
    }

    var description: String { "\(kind) message \(record.message.id.counter) (\(sender)>m\(recipient))" }
}

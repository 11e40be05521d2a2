/// Names a message among all that its sender ever made, even if the sender is restored from a backup.
package struct MessageID: Hashable, Sendable, CustomStringConvertible {
    package let run: Nonce
    /// Rises with each message of the run.
    package let counter: UInt64

    package init(run: Nonce, counter: UInt64) {
        self.run = run
        self.counter = counter
    }

    package init?(_ text: String) {
        guard let (hex, digits) = text.cut(at: "-"), let run = UInt64(hex, radix: 16),
            let counter = UInt64(digits)
        else { return nil }
        self.init(run: Nonce(run), counter: counter)
    }

    package var description: String { "\(run)-\(counter)" }
}

package struct Message: Hashable, Sendable {
    package let id: MessageID
    package let topic: Topic
    package let body: [UInt8]
    /// Chosen by a sender that may retry; the recipient stores one message for each.
    package let key: String?
    /// The path of the received file that it announces. It never travels.
    package let file: [UInt8]?

    package init(id: MessageID, topic: Topic, body: [UInt8], key: String? = nil, file: [UInt8]? = nil) {
        self.id = id
        self.topic = topic
        self.body = body
        self.key = key
        self.file = file
    }
}

/// A message on its way to one recipient.
package struct MessageRecord: Equatable, Sendable {
    package let message: Message
    /// Rises with each message of the run that is given to this recipient, so that one number tells
    /// the recipient which it already has. The ID's counter cannot: a name may be resolved late.
    package let order: UInt64

    package init(_ message: Message, order: UInt64) { (self.message, self.order) = (message, order) }
}

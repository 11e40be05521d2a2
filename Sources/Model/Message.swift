/// Names a message among all that its sender ever made, even if the sender is restored from a backup.
package struct MessageID: Hashable, Sendable, CustomStringConvertible {
    package let run: Nonce
    /// Rises with each message of the run.
    package let counter: UInt64

    package init(run: Nonce, counter: UInt64) {
        self.run = run
        self.counter = counter
    }

    package var description: String { "\(run)-\(counter)" }
}

package struct Message: Hashable, Sendable {
    package let id: MessageID
    package let topic: Topic
    package let body: [UInt8]

    package init(id: MessageID, topic: Topic, body: [UInt8]) {
        self.id = id
        self.topic = topic
        self.body = body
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

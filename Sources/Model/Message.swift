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

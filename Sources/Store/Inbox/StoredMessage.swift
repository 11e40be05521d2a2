import Model

package struct StoredMessage: Hashable, Sendable {
    /// Its place in the inbox. Numbers run from 1 without holes, so a hole is a pruned message.
    package let seq: Int
    package let sender: Sender
    package let message: Message
    package let time: Timestamp

    /// They differ in no more than their place, their counter, their topic and their content.
    package func isAlike(_ other: StoredMessage) -> Bool {
        time == other.time && message.id.run == other.message.id.run && sender.id == other.sender.id
            && sender.isTrusted == other.sender.isTrusted && sender.name.hasSameBytes(as: other.sender.name)
    }
}

/// Who a message came from, as things stood when it came.
package struct Sender: Hashable, Sendable {
    package let id: PeerID
    package let name: String
    package let isTrusted: Bool

    package init(id: PeerID, name: String, isTrusted: Bool) {
        (self.id, self.name, self.isTrusted) = (id, name, isTrusted)
    }
}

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

/// The received file or folder that a message tells of.
package struct AnnouncedFile: Hashable, Sendable {
    package let path: [UInt8]
    /// Nil for one that a database of format 1 has recorded.
    package let isFolder: Bool?
    /// It has been taken out of the receive directory, and a later file may have its path.
    package let isGone: Bool

    package init(path: [UInt8], isFolder: Bool?, isGone: Bool = false) {
        self.path = path
        self.isFolder = isFolder
        self.isGone = isGone
    }
}

package struct Message: Hashable, Sendable {
    /// Few messages have either. Kept apart, they add one word to the others, and cost little to copy.
    private enum Extras: Hashable, Sendable {
        case none
        indirect case some(key: String?, file: AnnouncedFile?)
    }

    package let id: MessageID
    package let topic: Topic
    package fileprivate(set) var body: [UInt8]
    private let extras: Extras

    package init(id: MessageID, topic: Topic, body: [UInt8], key: String? = nil, file: AnnouncedFile? = nil) {
        self.id = id
        self.topic = topic
        self.body = body
        extras = key == nil && file == nil ? .none : .some(key: key, file: file)
    }

    /// Chosen by a sender that may retry; the recipient stores one message for each.
    package var key: String? { if case .some(let key, _) = extras { key } else { nil } }
    /// It never travels.
    package var file: AnnouncedFile? { if case .some(_, let file) = extras { file } else { nil } }
}

/// A message on its way to one recipient.
package struct MessageRecord: Equatable, Sendable {
    package private(set) var message: Message
    /// Rises with each message of the run that is given to this recipient, so that one number tells
    /// the recipient which it already has. The ID's counter cannot: a name may be resolved late.
    package var order: UInt64

    package init(_ message: Message, order: UInt64) {
        self.message = message
        self.order = order
    }

    package static func dropBodies(of records: inout [MessageRecord], at indices: Range<Int>) {
        for index in indices { records[index].message.body = [] }
    }
}

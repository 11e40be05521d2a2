import Mesh
import Model
import Runtime
import Store
import Transfers

/// Which of the things that users share a user whom rules limit can see and touch.
extension LocalUser {
    /// A cursor is its owner's. One that has no owner goes to a user who may read all that it matches.
    var mayUse: @Sendable (Cursor) -> Bool {
        { [id, grants] cursor in
            guard !grants.isUnlimited else { return true }
            if let owner = cursor.owner { return owner == id }
            let filters = cursor.filter.topics.isEmpty ? [.everything] : cursor.filter.topics
            return filters.allSatisfy { grants[.read].narrowing($0) == [$0] }
        }
    }

    func sees(_ transfer: Transfer) -> Bool {
        sees(transferOn: transfer.offer.topic.text, isSending: transfer.isSending)
    }

    func sees(transferOn topic: String, isSending: Bool) -> Bool { may(isSending ? .file : .read, on: topic) }

    /// It may be at either end.
    func sees(streamNamed name: Label) -> Bool { may(.stream, on: name.text) || may(.read, on: name.text) }
}

extension Finding {
    /// Some name cursors or topics, which may be another user's.
    func isVisible(to user: LocalUser) -> Bool {
        !user.isLimited || ![.inboxFull, .outboxStuck, .notAllowed].contains(kind)
    }
}

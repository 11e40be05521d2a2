import ControlProtocol
import Linux
import Model

/// A file or folder in the daemon's receive directory, as `file.list` shows it.
package struct ListedFile: Sendable {
    package struct Page: Sendable {
        package let files: [ListedFile]
        /// Nil on the last page, and from a daemon that can list only the first.
        package let next: String?
        package let hasMore: Bool

        package init(_ fields: JSONObject) throws(CallFailure) {
            files = try fields.member("files", as: [JSONObject].self).map(ListedFile.init)
            next = try fields.memberIfPresent("next")
            hasMore = try fields.member("more")
        }
    }

    package let path: FilePath
    package let name: FileName
    /// What its sender called it, before any number was added.
    package let sentName: FileName
    package let sender: PeerID
    package let senderName: String
    package let isFolder: Bool
    /// Nil only from a daemon that keeps no record of its files, and whose `file.list` takes no parameters.
    package let topic: String?
    /// Of its message. They are nil for a file that had none.
    package let seq: Int?
    package let id: String?

    private init(_ fields: JSONObject) throws(CallFailure) {
        path = FilePath(try fields.bytesIfPresent("file") ?? [])
        guard let name = path.name, let sentName = try? FileName(fields.bytes("sent_name") ?? name.bytes)
        else {
            throw .unreadable("a file has no name")
        }
        self.name = name
        self.sentName = sentName
        sender = try fields.member("from")
        senderName = try fields.memberIfPresent("peer_name") ?? ""
        isFolder = try fields.member("folder")
        topic = try fields.memberIfPresent("topic")
        seq = try fields.memberIfPresent("seq")
        id = try fields.memberIfPresent("id")
    }
}

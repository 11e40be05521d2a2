import ControlClient
import ControlProtocol
import Linux
import Model

/// An entry of `file.list`, with names that are safe to use in a folder.
@dynamicMemberLookup
struct ListedFile {
    let path: FilePath
    let name: FileName
    /// What its sender called it, before any number was added.
    let sentName: FileName
    private let entry: FilesReply.File

    init(_ entry: FilesReply.File) throws(CallFailure) {
        self.entry = entry
        path = FilePath(entry.path)
        guard let name = path.name, let sentName = try? FileName(entry.sentName ?? name.bytes) else {
            throw .unreadable("a file has no name")
        }
        self.name = name
        self.sentName = sentName
    }

    subscript<Value>(dynamicMember member: KeyPath<FilesReply.File, Value>) -> Value {
        entry[keyPath: member]
    }
}

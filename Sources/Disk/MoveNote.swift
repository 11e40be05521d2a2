import Glibc
import Linux
import Model

/// Says where a partial file went, from just before its rename until the inbox has its message.
///
/// It is not synced, and failures are ignored: without it, a crash at that moment only makes a second copy.
struct MoveNote {
    private let name: FileName
    private let directory: Directory

    init(for partial: FileName, in directory: Directory) {
        (name, self.directory) = (FileName(own: "\(partial).moved"), directory)
    }

    func write(_ id: MessageID, _ status: FileStatus, movingTo target: FileName) {
        try? directory.file(name, flags: O_WRONLY | O_CREAT | O_TRUNC).writeAll(Self.text(id, status, target))
    }

    /// The name that this offer was given in `folder`, if the very same file still has it.
    func find(_ id: MessageID, in folder: Directory) -> FileName? {
        guard let text = try? directory.file(name, flags: O_RDONLY).read(upTo: 1024, at: 0),
            let target = try? FileName(Array(text.prefix { $0 != 0 })),
            let status = try? folder.status(of: target), text == Self.text(id, status, target)
        else { return nil }
        return target
    }

    func remove() { try? directory.remove(name) }

    private static func text(_ id: MessageID, _ status: FileStatus, _ target: FileName) -> [UInt8] {
        target.bytes
            + "\0\(id) \(status.inode) \(status.modified.seconds) \(status.modified.nanoseconds)".utf8
    }
}

import Glibc
import Linux
import Model

/// Our own copies of files that wait to be sent. Every call blocks.
package struct Spool: Sendable {
    private let path: String

    package init(path: String) { self.path = path }

    /// False only if it is known to be missing.
    package var mayExist: Bool { !Files.isMissing(path) }

    /// Unless `isKept`, it has no name, and goes when it is closed.
    package func create(_ id: MessageID, size: Int64?, isKept: Bool) throws -> FileDescriptor {
        try Files.makeDirectory(path, mode: 0o700)
        let directory = try Directory(path: path)
        try directory.descriptor.requireRoom(for: size ?? 0)
        let file = try directory.file(Self.name(id), flags: O_RDWR | O_CREAT | O_EXCL)
        if isKept { try directory.sync() } else { try directory.remove(Self.name(id)) }
        return file
    }

    /// Fails with `sourceChanged` if the copy is lost for good.
    package func open(_ id: MessageID, size: Int64?) throws -> FileDescriptor {
        do throws(SystemError) {
            let file = try Directory(path: path).file(Self.name(id), flags: O_RDONLY)
            if try file.status().size == size { return file }
        } catch {
            if error.code != ENOENT { throw error }
        }
        throw PeerError(.sourceChanged, "its copy in \(path) is missing or damaged; send it again")
    }

    /// What a failure leaves is dropped at the next start.
    package func remove(_ id: MessageID) { try? Directory(path: path).remove(Self.name(id)) }

    /// Drops what a crash has left. The copies of `run` may be being made meanwhile, and stay.
    package func removeAll(but kept: Set<MessageID>, orOf run: Nonce) throws {
        for name in try Directory(path: path).names() {
            if let id = MessageID(name.description), !kept.contains(id), id.run != run { remove(id) }
        }
    }

    private static func name(_ id: MessageID) -> FileName { FileName(own: id.description) }
}

import ControlProtocol
import Glibc
import Linux
import Model

/// Publishes a folder: lists it to the daemon, and passes the files that the daemon wants.
package struct FolderPublisher {
    private static let batchBytes = 512 << 10

    /// Sentences about what was left out.
    package let skipped: [String]
    private let path: FilePath
    private let skipsLinks: Bool
    private let skipOption: String
    private let entries: [ShareEntry]

    /// Walks the folder, and fails if anything in it cannot be shared. `skipOption` is what the user
    /// gives for `skipsLinks`.
    package init(_ path: FilePath, skipsLinks: Bool, skipOption: String) throws {
        self.path = path
        self.skipsLinks = skipsLinks
        self.skipOption = skipOption
        var entries: [ShareEntry] = []
        let walk = try ShareWalk(path, skipsLinks: skipsLinks, skipOption: skipOption) { entries.append($0) }
        self.entries = entries
        skipped = walk.skipped.lines
    }

    package var bytes: Int64 { entries.reduce(0) { $0 &+ ($1.size ?? 0) } }

    package func publish(as name: String, checksAll: Bool, on daemon: ShareConversation) throws -> Received<
        ShareReply
    > {
        let root = try Directory(path)
        _ = try daemon.call(Methods.shareBegin) {
            $0.name = name
            $0.checksAll = checksAll
        }
        var rest = entries[...]
        while !rest.isEmpty {
            var batch: [EntrySummary] = []
            var bytes = 0
            while batch.count < ShareEntries.maxCount, bytes < Self.batchBytes, let entry = rest.popFirst() {
                batch.append(EntrySummary(entry))
                bytes += batch[batch.count - 1].path.count + (batch[batch.count - 1].target?.count ?? 0)
            }
            for index in try daemon.call(Methods.shareAdd, fill: { $0.entries = batch }).value.wanted {
                guard batch.indices.contains(index) else {
                    throw CallFailure.unreadable("it wants a file that was not listed")
                }
                try daemon.pass(
                    open(FilePath(batch[index].path), in: root), by: Methods.sharePut, index: index)
            }
        }
        try daemon.finishFiles()
        try requireUnchanged(root)
        return try daemon.call(Methods.shareCommit)
    }

    private func open(_ file: FilePath, in root: Directory) throws(PeerError) -> FileDescriptor {
        do { return try file.open(flags: O_RDONLY | O_NOFOLLOW | O_NONBLOCK, in: root) } catch {
            let whole = path.appending(file.bytes).quoted
            throw [ENOENT, ELOOP, ENOTDIR].contains(error.code)
                ? PeerError(.sourceChanged, "\(whole) went while the folder was being read; publish again")
                : PeerError(.unsendable, "\(whole) cannot be read: \(error.cause)")
        }
    }

    /// A version is the folder at one moment, so a file that changed after it was read counts too.
    private func requireUnchanged(_ root: Directory) throws {
        // The times of files in /proc and /sys mean nothing, and the daemon has checked each
        // other file as it read it.
        guard try root.descriptor.space() != nil else { return }
        var rest = entries[...]
        var differing: ShareEntry?
        _ = try ShareWalk(path, skipsLinks: skipsLinks, skipOption: skipOption) { now in
            guard differing == nil else { return }
            guard let old = rest.popFirst() else {
                differing = now
                return
            }
            if old.path != now.path || old.kind != now.kind
                || (old.size != nil && old.modified != now.modified)
            {
                differing = old.precedes(now) ? old : now
            }
        }
        guard let changed = differing ?? rest.last else { return }
        throw PeerError(
            .sourceChanged,
            "\(path.appending(changed.pathBytes).quoted) changed while the folder was being read; publish again"
        )
    }
}

import ControlProtocol
import Glibc
import Linux
import Model

/// Makes a new tree of the version that the daemon has open. A file that the old tree has is
/// linked, and not written.
final class TreeBuilder {
    private typealias Level = (folder: Directory, modified: FileTime?)

    private let daemon: ShareConversation
    private let sync: FolderSync
    private let old: Directory?
    /// The paths of the old tree's intact files, by their identities. Each is linked once, so that no two
    /// paths of the new tree are one file.
    private var donors: [[UInt8]: Set<[UInt8]>] = [:]
    private let intact: [[UInt8]: MirrorRecord.Item]
    private var levels: [Level]
    private var outline = ShareOutline()
    private var record = MirrorRecord()

    init(
        in root: Directory, sync: FolderSync, from old: Directory?,
        having intact: [[UInt8]: MirrorRecord.Item], daemon: ShareConversation
    ) {
        self.daemon = daemon
        self.sync = sync
        self.old = old
        self.intact = intact
        levels = [(root, nil)]
        for (path, item) in intact where !item.isFolder { donors[item.identity, default: []].insert(path) }
    }

    func build() throws -> MirrorRecord {
        defer { daemon.dropFiles() }
        while case let page = try daemon.call(Methods.shareEntries).value.entries, !page.isEmpty {
            for (index, summary) in page.enumerated() {
                let entry = try summary.entry()
                try outline.admit(entry)
                try leaveFolders(below: entry.path.count)
                do { try add(entry, summary: summary, index: index) } catch let error as SystemError {
                    throw try explain(error, for: entry)
                }
            }
        }
        try leaveFolders(below: 0)
        return record
    }

    private func add(_ entry: ShareEntry, summary: EntrySummary, index: Int) throws {
        let (folder, name) = (levels[levels.count - 1].folder, entry.path[entry.path.count - 1])
        var identity: [UInt8] = []
        switch entry.kind {
        case .folder:
            try folder.makeDirectory(name, mode: 0o777)
            levels.append((try folder.directory(name), entry.modified))
        case .link(let target):
            try folder.makeLink(name, to: target)
            identity = [0] + target
        case .file(let size, let isExecutable):
            identity = Array(
                "\(summary.digest ?? "") \(isExecutable) \(entry.modified.seconds) \(entry.modified.nanoseconds)"
                    .utf8)
            if try linkDonor(of: identity, preferring: summary.path, as: name, in: folder) { break }
            let file = try folder.file(
                name, flags: O_WRONLY | O_CREAT | O_EXCL, mode: isExecutable ? 0o777 : 0o666)
            let finish = { [self, identity] in
                try file.set(modified: entry.modified)
                try sync.finished(file)
                record.items[summary.path] = .init(
                    identity: identity, mark: MirrorRecord.mark(of: try file.stamp()))
            }
            return try size == 0
                ? finish() : daemon.pass(file, by: Methods.shareGet, index: index, completion: finish)
        }
        let stamp = try FilePath(name.bytes).stamp(in: folder, followingLinks: false)
        record.items[summary.path] = .init(identity: identity, mark: MirrorRecord.mark(of: stamp))
    }

    /// False if there is none, or the disk has no hard links.
    private func linkDonor(
        of identity: [UInt8], preferring path: [UInt8], as name: FileName, in folder: Directory
    ) throws -> Bool {
        guard let old, let donor = donors[identity]?.remove(path) ?? donors[identity]?.popFirst() else {
            return false
        }
        guard (try? FilePath(donor).link(in: old, into: folder, as: name)) != nil else { return false }
        // It may have been changed since it was found intact.
        let stamp = try FilePath(name.bytes).stamp(in: folder, followingLinks: false)
        if intact[donor]?.fits(stamp, strictly: false) == true { return true }
        try folder.remove(name)
        return false
    }

    private func leaveFolders(below depth: Int) throws {
        while levels.count > depth, let (folder, modified) = levels.popLast() {
            if let modified { try folder.descriptor.set(modified: modified) }
            try sync.finished(folder)
        }
    }

    private func explain(_ error: SystemError, for entry: ShareEntry) throws -> PeerError {
        if case .link = entry.kind, [EPERM, ENOSYS, EOPNOTSUPP].contains(error.code) {
            return PeerError(.invalidShare, "the disk cannot keep the link \(entry.quoted)")
        }
        let parent = FilePath(entry.pathBytes).parent.bytes
        let problem = try levels[entry.path.count - 1].folder.problem(
            withNew: entry.path[entry.path.count - 1], in: parent, after: error)
        if let problem { return PeerError(.invalidShare, "the share cannot be mirrored here: \(problem)") }
        return PeerError(
            [ENOSPC, EDQUOT].contains(error.code) ? .noSpace : .storageFailed,
            "cannot make \(entry.quoted): \(error.cause)")
    }
}

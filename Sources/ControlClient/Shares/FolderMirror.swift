import ControlProtocol
import Glibc
import Linux
import Model

/// A folder that is kept as a copy of a share, and changes from one whole version to the next in one step.
///
/// A hidden folder beside it has the record of what is in it, the tree that is being built, and the
/// tree that it last replaced. That one stays until the next change, so that a program which is still
/// reading it finds it whole.
package final class FolderMirror {
    package struct Outcome {
        package let share: Received<ShareReply>
        /// The folder was changed, by this update or by one of which `acknowledge` has not been called.
        package let hasChanged: Bool
    }

    private static let next = FileName(own: "next")
    private static let previous = FileName(own: "previous")
    private static let record = FileName(own: "record")
    private static let nextRecord = FileName(own: "next.record")
    private static let previousRecord = FileName(own: "previous.record")
    /// While this is there, a build may have changed the inode times of the mirror's files.
    private static let building = FileName(own: "building")
    private static let unacknowledged = FileName(own: "changed")

    /// Sentences for the user, which the caller removes.
    package var notes: [String] = []

    private let path: FilePath
    private let name: FileName
    private let parent: Directory
    private let workName: FileName
    private var work: (folder: Directory, lock: FileDescriptor)?

    /// Call `prepare` next.
    package init(_ given: FilePath) throws {
        // A link to the folder stays one.
        path = try given.stampIfPresent() == nil ? given : given.resolved()
        guard let name = path.name,
            let workName = try? FileName(Array(".".utf8) + name.bytes + Array(".peerd".utf8))
        else {
            throw PeerError.invalid(
                "\(given.quoted) cannot be a mirror; give a folder with a shorter name of its own")
        }
        self.name = name
        self.workName = workName
        try path.parent.makeDirectory()
        parent = try Directory(path.parent)
    }

    /// Finishes an update that was cut short, and refuses a folder that holds files and is no mirror.
    /// Like `update`, it may add to `notes` even if it throws.
    package func prepare() throws {
        if try parent.statusIfPresent(of: workName) != nil { try recover(in: workFolder()) }
        try requireOurs()
    }

    package func update(
        to share: String, from publisher: String?, timeout: Duration?, on daemon: ShareConversation
    ) throws -> Outcome {
        let opened = try daemon.call(Methods.shareOpen) {
            $0.name = share
            $0.from = publisher
            $0.timeout = timeout
        }
        let work = try workFolder()
        try recover(in: work)
        try requireOurs()
        let current = try MirrorRecord(Self.record, in: work) ?? MirrorRecord()
        let tree = try parent.directoryIfPresent(name)
        let wasCutShort = try work.statusIfPresent(of: Self.building) != nil
        let intact = try tree.map { try current.intactPaths(in: $0, strictly: !wasCutShort) } ?? []
        let digest = try opened.value.share.digest
        if tree == nil || wasCutShort || current.digest != digest || intact.count < current.items.count {
            do {
                try build(
                    digest, from: tree, having: current.items.filter { intact.contains($0.key) }, in: work,
                    on: daemon)
            } catch {
                // What was built must not keep a full disk full.
                try? [Self.nextRecord, Self.next].forEach(work.remove)
                throw error
            }
            try swap(in: work)
        }
        _ = try daemon.call(Methods.shareConfirm)
        return Outcome(share: opened, hasChanged: try work.statusIfPresent(of: Self.unacknowledged) != nil)
    }

    /// Call once whatever must follow a change has been done.
    package func acknowledge() throws { try workFolder().remove(Self.unacknowledged) }

    private func workFolder() throws -> Directory {
        if let work { return work.folder }
        let folder = try parent.directory(workName, creating: 0o777)
        let lock = try folder.file(FileName(own: "lock"), flags: O_RDWR | O_CREAT)
        guard try lock.tryLock() else {
            throw PeerError(.busy, "another mirror is keeping \(path.quoted) already")
        }
        work = (folder, lock)
        return folder
    }

    private func requireOurs() throws {
        guard let stamp = try FilePath(name.bytes).stampIfPresent(in: parent, followingLinks: false) else {
            return
        }
        guard stamp.status.isDirectory else { throw PeerError(.declined, "\(path.quoted) is not a folder") }
        guard try stamp.identity.device == parent.descriptor.stamp().identity.device else {
            throw PeerError(
                .declined,
                "\(path.quoted) is a mount point, which cannot be replaced; give a folder inside it")
        }
        let tree = try parent.directory(name)
        guard try !tree.names(limit: 1).isEmpty else { return }
        // The user may have put another folder in the mirror's place. Some disks give the
        // same one new numbers.
        if let record = try work.flatMap({ try MirrorRecord(Self.record, in: $0.folder) }) {
            guard record.inode != stamp.identity.inode,
                try record.intactPaths(in: tree, strictly: false).allSatisfy({
                    record.items[$0]?.isFolder == true
                })
            else { return }
        }
        throw PeerError(
            .declined, "\(path.quoted) holds files, and is no mirror; give a new or an empty folder")
    }

    private func build(
        _ digest: String, from tree: Directory?, having intact: [[UInt8]: MirrorRecord.Item],
        in work: Directory, on daemon: ShareConversation
    ) throws {
        _ = try work.file(Self.building, flags: O_WRONLY | O_CREAT)
        try [Self.previous, Self.previousRecord].forEach(work.remove)
        let sync = try FolderSync(for: work)
        let root = try work.directory(Self.next, creating: 0o777)
        if let mode = try tree?.descriptor.status().mode { try root.descriptor.set(mode: mode & 0o7777) }
        var record = try TreeBuilder(in: root, sync: sync, from: tree, having: intact, daemon: daemon).build()
        record.digest = digest
        record.inode = try root.descriptor.stamp().identity.inode
        try record.save(as: Self.nextRecord, in: work, sync: sync)
        _ = try work.file(Self.unacknowledged, flags: O_WRONLY | O_CREAT)
        try sync.finish()
    }

    /// On a disk that cannot exchange two folders, the mirror is missing for a moment.
    private func swap(in work: Directory) throws {
        let isThere = try parent.statusIfPresent(of: name) != nil
        if try !isThere || !work.exchange(Self.next, with: name, in: parent) {
            if isThere { try parent.rename(name, into: work, as: Self.previous) }
            try work.rename(Self.next, into: parent, as: name)
        }
        try parent.sync()
        try recover(in: work)
        try work.remove(Self.building)
    }

    /// Finishes a swap, or drops a tree that was never swapped in. It can be cut short at any
    /// step, and run again.
    private func recover(in work: Directory) throws {
        if let record = try MirrorRecord(Self.nextRecord, in: work) {
            let mirror = try FilePath(name.bytes).stampIfPresent(in: parent, followingLinks: false)
            let next = try FilePath(Self.next.bytes).stampIfPresent(in: work, followingLinks: false)
            let hasNext = next != nil
            let isHalfSwapped = try hasNext && mirror == nil && work.statusIfPresent(of: Self.previous) != nil
            if isHalfSwapped { try work.rename(Self.next, into: parent, as: name) }
            // A tree is dropped unseen only if it is surely the one that was built.
            if isHalfSwapped || next?.identity.inode != record.inode {
                if hasNext, !isHalfSwapped { try work.rename(Self.next, into: work, as: Self.previous) }
                if try work.statusIfPresent(of: Self.record) != nil {
                    try work.replace(Self.previousRecord, in: work, with: Self.record)
                }
                try work.replace(Self.record, in: work, with: Self.nextRecord)
                try work.sync()
            }
        }
        try [Self.nextRecord, Self.next].forEach(work.remove)
        guard let old = try work.directoryIfPresent(Self.previous) else { return }
        let record = try MirrorRecord(Self.previousRecord, in: work) ?? MirrorRecord()
        guard let failure = try rescue(from: old, at: [], notIn: record) else { return }
        var choice = NameChoice(FileName(own: "kept"))
        while try !work.tryRenaming(Self.previous, into: work, as: &choice) {}
        let place = path.parent.appending(workName.bytes).appending(choice.name.bytes)
        notes.append(
            "\(failure), so what was added to the mirror and could not be moved is in \(place.quoted)")
    }

    /// Moves what the mirror did not put in the old tree to the same place in the new one. It goes on past
    /// what it may not move, and returns the last such failure.
    private func rescue(from old: Directory, at path: [FileName], notIn record: MirrorRecord) throws
        -> SystemError?
    {
        let prefix = path.reduce(FilePath([])) { $0.appending($1.bytes) }
        var failure: SystemError?
        for name in try old.names() {
            let item = record.items[prefix.appending(name.bytes).bytes]
            do {
                // A folder in place of one of ours, or a file in place of our folder, is somebody else's.
                if try old.status(of: name).isDirectory != item?.isFolder {
                    let home = try home(at: [self.name] + path)
                    var choice = NameChoice(name)
                    while try !old.tryRenaming(name, into: home, as: &choice) {}
                } else if item?.isFolder == true {
                    failure =
                        try rescue(from: old.directory(name), at: path + [name], notIn: record) ?? failure
                }
            } catch let error as SystemError where [EACCES, EPERM, EBUSY].contains(error.code) {
                failure = error
            }
        }
        return failure
    }

    /// The folder at `path` from the mirror's parent. Where a name is not a folder's, a
    /// numbered one stands in.
    private func home(at path: [FileName]) throws -> Directory {
        try path.reduce(parent) { folder, name in
            var choice = NameChoice(name)
            while try folder.statusIfPresent(of: choice.name)?.isDirectory == false { choice.skipTaken() }
            return try folder.directory(choice.name, creating: 0o777)
        }
    }
}

import Glibc
import Linux
import Model
import Synchronization

/// Where files arrive: a folder for each sender, and `.partial` for what is not in its place yet.
/// Every call blocks.
package struct ReceiveDirectory: Sendable {
    package enum Placement: Sendable {
        case placed
        /// The name is taken or refused. This is the next to try.
        case needsName(NameChoice)
        /// It is certainly not in its place.
        case failed(PeerError)
    }

    private static let partials = FileName(own: ".partial")
    private static let removedPrefix = "removed"
    /// Held while the directory and `.partial` are made, so that no thread uses one
    /// before it has been synced.
    private static let creation = Mutex(())

    package let path: String
    private let drive: DriveRecord?

    package init(path: String, drive: DriveRecord?) {
        self.path = path
        self.drive = drive
    }

    /// The same, as it was called when an earlier run of the daemon used it.
    package func formerly(at path: String) -> ReceiveDirectory {
        path == self.path ? self : ReceiveDirectory(path: path, drive: nil)
    }

    package func path(of name: FileName, from sender: PeerID) -> [UInt8] {
        Array("\(path)/\(sender)/".utf8) + name.bytes
    }

    package func openPartial(_ key: PartialFile.Key, size: Int64?, isFolder: Bool) throws -> PartialFile {
        try requireDrive()
        let partials = try Self.creation.withLock { _ in
            try Files.makeDirectory(path, mode: 0o750)
            return try Self.folder(Self.partials, in: Directory(path: path), mode: 0o700)
        }
        return try PartialFile(key, in: partials, size: size, isFolder: isFolder)
    }

    /// Unless `keepingBytes`, nothing is left to resume from. What a failure leaves is swept up later.
    package func discard(_ key: PartialFile.Key, keepingBytes: Bool) throws {
        guard let partials = try open()?.directoryIfPresent(Self.partials) else { return }
        if !keepingBytes { try partials.remove(key.name) }
        try partials.remove(key.folderName)
    }

    /// The first name that is free in the sender's folder.
    package func chooseName(for wanted: FileName, from sender: PeerID) throws -> NameChoice {
        var choice = NameChoice(wanted)
        try folder(of: sender).skipTakenNames(&choice)
        return choice
    }

    /// Renames a sealed file or folder into its sender's folder, and makes that last.
    ///
    /// With `mayBePlaced`, an earlier call may have got that far. If this throws, it is not known where the
    /// file is.
    package func place(_ key: PartialFile.Key, isFolder: Bool, as choice: NameChoice, mayBePlaced: Bool)
        throws -> Placement
    {
        let source = isFolder ? key.folderName : key.name
        let root = try open()
        let partials = try root?.directoryIfPresent(Self.partials)
        if let partials, try partials.statusIfPresent(of: source) != nil {
            do {
                var choice = choice
                let target = try folder(of: key.sender)
                guard try partials.tryRenaming(source, into: target, as: &choice) else {
                    try target.skipTakenNames(&choice)
                    return .needsName(choice)
                }
            } catch {
                // On NFS a rename can happen although it is reported to have failed.
                guard try partials.statusIfPresent(of: source) != nil else { throw error }
                return .failed(PeerError(disk: error))
            }
        } else {
            let target = mayBePlaced ? try root?.directoryIfPresent(Self.folderName(of: key.sender)) : nil
            guard try target?.statusIfPresent(of: choice.name) != nil else {
                return .failed(PeerError(.storageFailed, "the file was deleted from \(path)/.partial"))
            }
        }
        try folder(of: key.sender).sync()
        if isFolder { try partials?.remove(key.name) }
        return .placed
    }

    /// False if it is not there. It leaves its place at once, so no reader sees half of a folder.
    package func remove(_ name: FileName, from sender: PeerID) throws -> Bool {
        guard let root = try open(), let folder = try root.directoryIfPresent(Self.folderName(of: sender)),
            let status = try folder.statusIfPresent(of: name)
        else { return false }
        guard status.isDirectory else {
            try folder.remove(name)
            try folder.sync()
            return true
        }
        let partials = try root.directory(Self.partials, creating: 0o700)
        let removed = FileName(own: "\(Self.removedPrefix)-\(Nonce.random())")
        try folder.rename(name, into: partials, as: removed)
        try folder.sync()
        // It has left its place for good, and the next sweep takes whatever stays here.
        try? partials.remove(removed)
        return true
    }

    /// Of all that is in `.partial`.
    package func partialNames() throws -> [FileName] {
        try open()?.directoryIfPresent(Self.partials)?.names() ?? []
    }

    /// Removes one of those if it was last written before `cutoff`, or is litter. True if it has gone.
    package func sweep(_ name: FileName, before cutoff: Int64) throws -> Bool {
        guard let partials = try open()?.directoryIfPresent(Self.partials),
            let status = try partials.statusIfPresent(of: name)
        else { return true }
        guard status.modified.seconds < cutoff || name.bytes.starts(with: Self.removedPrefix.utf8) else {
            return false
        }
        try partials.remove(name)
        return true
    }

    /// The mount point of the drive that should hold it, if that is not mounted.
    package func missingDrive() throws(SystemError) -> FilePath? { try drive?.missingDrive(of: path) }

    /// Nil if nothing has made it yet.
    func open() throws -> Directory? {
        try requireDrive()
        return try unlessMissing { () throws(SystemError) in try Directory(path: path) }
    }

    static func folderName(of sender: PeerID) -> FileName { FileName(own: sender.description) }

    func requireDrive() throws {
        guard let mountPoint = try missingDrive() else { return }
        throw PeerError(
            .storageFailed,
            "the drive at \(mountPoint), which holds the receive directory, is not mounted; see `peerctl doctor`"
        )
    }

    private func folder(of sender: PeerID) throws(SystemError) -> Directory {
        try Self.folder(Self.folderName(of: sender), in: Directory(path: path), mode: 0o750)
    }

    /// One that is missing is made, and made to last.
    private static func folder(_ name: FileName, in root: Directory, mode: mode_t) throws(SystemError)
        -> Directory
    {
        if let existing = try root.directoryIfPresent(name) { return existing }
        let new = try root.directory(name, creating: mode)
        try root.sync()
        return new
    }
}

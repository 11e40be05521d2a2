import Glibc
import Linux
import Model

/// A file, or a folder's archive, that is arriving. Every call blocks.
package struct PartialFile: Sendable {
    /// The same sender and token give the same partial file.
    package struct Key: Hashable, Sendable {
        package let sender: PeerID
        let token: Nonce

        package init(sender: PeerID, token: Nonce) {
            self.sender = sender
            self.token = token
        }

        /// Nil unless that is the name of a partial file, or of the folder that one is unpacked in.
        package init?(owning name: FileName) {
            guard let (id, rest) = name.description.cut(at: "-"), let sender = PeerID(id),
                let token = UInt64(rest.prefix { $0 != "." }, radix: 16)
            else { return nil }
            self.init(sender: sender, token: Nonce(token))
        }

        var name: FileName { FileName(own: "\(sender)-\(token)") }
        /// Where an archive is unpacked.
        var folderName: FileName { FileName(own: "\(name).d") }
    }

    package let file: FileDescriptor
    /// What an earlier attempt left.
    package let existingBytes: Int64
    private let directory: Directory
    private let key: Key

    init(_ key: Key, in directory: Directory, size: Int64?, isFolder: Bool) throws {
        let size = size ?? 0
        if isFolder { try directory.remove(key.folderName) }
        var existing = try directory.statusIfPresent(of: key.name)?.size ?? 0
        if try existing > size || (isFolder && existing > 0 && !directory.descriptor.hasRoom(for: size)) {
            try directory.remove(key.name)
            existing = 0
        }
        // Headers can be a third of an archive, and take no room once it is unpacked.
        try directory.descriptor.requireRoom(for: isFolder ? size - size / 3 : size - existing)
        file = try directory.file(key.name, flags: O_RDWR | O_CREAT | O_APPEND)
        existingBytes = existing
        self.directory = directory
        self.key = key
    }

    package func startUnpacking(size: Int64?, leavingHoles: Bool) throws -> PartialFolder {
        try directory.makeDirectory(key.folderName, mode: 0o750)
        return try PartialFolder(
            archive: self, size: size, into: directory.directory(key.folderName), leavingHoles: leavingHoles)
    }

    /// Makes a whole file last, with its mode and time.
    package func seal(size: Int64, isExecutable: Bool, modified: FileTime?) throws {
        try file.set(mode: isExecutable ? 0o750 : 0o640)
        if let modified { try file.set(modified: modified) }
        try file.syncWritten()
        // The checksum covers what we wrote, and not what a disk with a stale size put before it.
        guard try file.status().size == size else {
            throw PeerError(.checksumMismatch, "the disk holds more or less than was written to it")
        }
        try directory.sync()
    }

    /// Makes an unpacked folder last. Its contents are synced already.
    package func sealFolder() throws { try directory.sync() }
}

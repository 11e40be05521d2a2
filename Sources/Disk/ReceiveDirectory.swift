import Glibc
import Linux
import Model

/// Where files arrive: a folder for each sender, and `.partial` for what is not whole yet. Every call blocks.
package struct ReceiveDirectory: Sendable {
    /// A file, or a folder's archive, that is arriving.
    package struct Partial: Sendable {
        package let file: FileDescriptor
        /// What an earlier attempt left.
        package let existingBytes: Int64
        let directory: Directory
        let name: FileName

        var folderName: FileName { FileName(own: "\(name).d") }

        package func startUnpacking() throws -> Unpacker {
            try directory.remove(folderName)
            return Unpacker(
                archive: file, size: try file.status().size,
                into: try directory.directory(folderName, creating: 0o750))
        }

        /// Unless `keepingBytes`, nothing is left to resume from.
        package func discard(keepingBytes: Bool = false) {
            MoveNote(for: name, in: directory).remove()
            try? directory.remove(folderName)
            if !keepingBytes { try? directory.remove(name) }
        }
    }

    package struct Item: Sendable {
        package let sender: PeerID
        package let name: FileName
        package let isFolder: Bool
    }

    private static let partials = FileName(own: ".partial")

    package let path: String

    package init(path: String) { self.path = path }

    package func path(of name: FileName, from sender: PeerID) -> [UInt8] {
        Array("\(path)/\(sender)/".utf8) + name.bytes
    }

    /// The same sender and token give the same partial file. `extraBytes` more must fit once it is whole.
    package func openPartial(from sender: PeerID, token: Nonce, size: Int64?, extraBytes: Int64) throws
        -> Partial
    {
        try Files.makeDirectory(path, mode: 0o750)
        let (directory, name) = (
            try Directory(path: path).directory(Self.partials, creating: 0o700),
            Self.partialName(sender, token)
        )
        if let left = try? directory.status(of: name).size, left > size ?? 0 { try directory.remove(name) }
        let existing = (try? directory.status(of: name).size) ?? 0
        try directory.descriptor.requireRoom(for: (size ?? 0) - existing + extraBytes)
        return Partial(
            file: try directory.file(name, flags: O_RDWR | O_CREAT | O_APPEND), existingBytes: existing,
            directory: directory, name: name)
    }

    package func discardPartial(from sender: PeerID, token: Nonce) {
        guard let directory = try? Directory(path: path).directory(Self.partials) else { return }
        MoveNote(for: Self.partialName(sender, token), in: directory).remove()
        try? directory.remove(Self.partialName(sender, token))
    }

    /// For an offer that is not in the inbox: takes back what a crash left published, to resume from it.
    package func reclaim(_ id: MessageID, from sender: PeerID, token: Nonce) throws {
        guard let directory = try? Directory(path: path).directory(Self.partials),
            let folder = try? folder(of: sender)
        else { return }
        let partial = Self.partialName(sender, token)
        guard let name = MoveNote(for: partial, in: directory).find(id, in: folder) else { return }
        if try folder.status(of: name).isDirectory {
            // Its archive is still there.
            _ = try remove(name, from: sender)
        } else {
            try directory.remove(partial)
            _ = try folder.move(name, into: directory, as: partial)
        }
    }

    /// Syncs it and gives it its name, with a number if that is taken. A folder must be unpacked already.
    package func publish(
        _ partial: Partial, id: MessageID, from sender: PeerID, as name: FileName, isFolder: Bool,
        isExecutable: Bool, modified: FileTime?
    ) throws -> FileName {
        if !isFolder {
            try partial.file.set(mode: isExecutable ? 0o750 : 0o640)
            if let modified { try partial.file.set(modified: modified) }
            try partial.file.sync()
        }
        let root = try Directory(path: path)
        let isNew = (try? root.status(of: FileName(own: sender.description))) == nil
        let target = try root.directory(FileName(own: sender.description), creating: 0o750)
        if isNew { try root.descriptor.sync() }
        let source = isFolder ? partial.folderName : partial.name
        let status = try partial.directory.status(of: source)
        let used = try partial.directory.move(source, into: target, as: name) { candidate in
            guard (try? target.status(of: candidate)) == nil else { return }
            MoveNote(for: partial.name, in: partial.directory).write(id, status, movingTo: candidate)
        }
        try target.descriptor.sync()
        return used
    }

    /// Takes back what was published but could not be announced, keeping its bytes to resume from.
    package func unpublish(_ partial: Partial, from sender: PeerID, named name: FileName, isFolder: Bool) {
        _ = try? folder(of: sender).move(
            name, into: partial.directory, as: isFolder ? partial.folderName : partial.name)
        partial.discard(keepingBytes: true)
    }

    package func list(limit: Int) throws -> [Item] {
        guard try Files.status(of: path) != nil else { return [] }
        var items: [Item] = []
        for sender in try Directory(path: path).names().compactMap({ PeerID($0.description) }).sorted()
        where items.count < limit {
            let folder = try folder(of: sender)
            for name in try folder.names(limit: limit - items.count).sorted(by: {
                $0.bytes.lexicographicallyPrecedes($1.bytes)
            }) {
                guard let status = try? folder.status(of: name) else { continue }
                items.append(Item(sender: sender, name: name, isFolder: status.isDirectory))
            }
        }
        return items
    }

    /// False if it is not there. It leaves its place at once, so no reader sees half of a folder.
    package func remove(_ name: FileName, from sender: PeerID) throws -> Bool {
        guard let folder = try? folder(of: sender), (try? folder.status(of: name)) != nil else {
            return false
        }
        let partials = try Directory(path: path).directory(Self.partials, creating: 0o700)
        try partials.remove(folder.move(name, into: partials, as: FileName(own: "removed")))
        return true
    }

    /// Removes the partial files last written before `cutoff`, and says whether any others are left.
    package func sweep(before cutoff: Int64) -> Bool {
        guard let partials = try? Directory(path: path).directory(Self.partials) else { return false }
        for name in (try? partials.names()) ?? []
        where (try? partials.status(of: name).modified.seconds) ?? cutoff < cutoff {
            try? partials.remove(name)
        }
        return (try? partials.names(limit: 1).isEmpty) == false
    }

    private static func partialName(_ sender: PeerID, _ token: Nonce) -> FileName {
        FileName(own: "\(sender)-\(token)")
    }

    private func folder(of sender: PeerID) throws(SystemError) -> Directory {
        try Directory(path: path).directory(FileName(own: sender.description))
    }
}

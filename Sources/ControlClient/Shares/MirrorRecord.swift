import Glibc
import Linux
import Model

/// What a mirror has put in one tree, and how each entry looked then. It is kept in a file beside the tree.
struct MirrorRecord {
    struct Item {
        /// A file's digest and its entry's time and mode, a link's target, or nothing for a folder.
        let identity: [UInt8]
        /// Changes if anybody touches the entry.
        let mark: [UInt8]

        var isFolder: Bool { identity.isEmpty }

        /// Unless `strictly`, the inode's time is left out, which making or removing a hard link changes too.
        func fits(_ stamp: FileStamp, strictly: Bool) -> Bool {
            let count = strictly ? mark.count : 4 + 3 * 8
            return MirrorRecord.mark(of: stamp).prefix(count) == mark.prefix(count)
        }
    }

    private static let format: UInt8 = 1

    /// Of the version.
    var digest = ""
    /// The number of the tree's folder, which tells whether a swap that was cut short has happened.
    var inode: UInt64 = 0
    /// By their paths.
    var items: [[UInt8]: Item] = [:]

    init() {}

    /// Nil if there is none, or a crash has cut it short.
    init?(_ name: FileName, in folder: Directory) throws(SystemError) {
        guard
            let file = try unlessMissing({ () throws(SystemError) in try folder.file(name, flags: O_RDONLY) })
        else { return nil }
        var reader = ByteReader(try file.read(Int(min(file.status().size, 1 << 32)), at: 0)[...])
        func next() throws -> [UInt8] { Array(try reader.bytes(Int(reader.uint16()))) }
        do {
            guard try reader.uint8() == Self.format else { return nil }
            digest = String(decoding: try next(), as: UTF8.self)
            inode = try reader.uint64()
            for _ in 0..<(try reader.uint32()) {
                let path = try next()
                items[path] = Item(identity: try next(), mark: try next())
            }
        } catch {
            return nil
        }
    }

    func save(as name: FileName, in folder: Directory, sync: FolderSync) throws(SystemError) {
        var bytes = [Self.format]
        func add(_ field: [UInt8]) {
            bytes.append(bigEndian: UInt16(field.count))
            bytes += field
        }
        add(Array(digest.utf8))
        bytes.append(bigEndian: inode)
        bytes.append(bigEndian: UInt32(items.count))
        for (path, item) in items { [path, item.identity, item.mark].forEach(add) }
        let file = try folder.file(name, flags: O_WRONLY | O_CREAT | O_TRUNC)
        try file.writeAll(bytes)
        try sync.finished(file)
    }

    /// The paths of the entries that are still as they were put.
    func intactPaths(in tree: Directory, strictly: Bool) throws(SystemError) -> Set<[UInt8]> {
        var paths: Set<[UInt8]> = []
        try findIntact(in: tree, at: FilePath([]), strictly: strictly, adding: &paths)
        return paths
    }

    /// The inode's time is in it, since a program can set the other back.
    static func mark(of stamp: FileStamp) -> [UInt8] {
        var mark: [UInt8] = []
        mark.append(bigEndian: UInt32(stamp.status.mode))
        guard !stamp.status.isDirectory else { return Array(mark.prefix(3).map { $0 & 0xF0 }) }
        for number in [
            stamp.status.size, stamp.status.modified.seconds, Int64(stamp.status.modified.nanoseconds),
            stamp.changed.seconds, Int64(stamp.changed.nanoseconds),
        ] {
            mark.append(bigEndian: UInt64(bitPattern: number))
        }
        return mark
    }

    private func findIntact(
        in folder: Directory, at path: FilePath, strictly: Bool, adding paths: inout Set<[UInt8]>
    )
        throws(SystemError)
    {
        for name in try folder.names() {
            let inner = path.appending(name.bytes)
            guard let item = items[inner.bytes],
                let stamp = try FilePath(name.bytes).stampIfPresent(in: folder, followingLinks: false),
                item.fits(stamp, strictly: strictly)
            else { continue }
            paths.insert(inner.bytes)
            if item.isFolder {
                try findIntact(in: folder.directory(name), at: inner, strictly: strictly, adding: &paths)
            }
        }
    }
}

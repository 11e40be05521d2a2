import Glibc
import Linux
import Model

/// Unpacks an archive into a new, empty directory as its bytes come, a little at a time so that other disk
/// work gets its turn. It makes only files and directories, so no path can be led elsewhere by a link.
struct Unpacker: Sendable {
    /// A file that is being written.
    private struct Copy {
        /// Nil for the archive.
        let source: FileDescriptor?
        /// What is left to copy of `source`.
        var range: Range<Int64>
        let target: FileDescriptor
        let modified: FileTime
    }

    private struct Folder {
        let path: [FileName]
        let directory: Directory
        /// Adding to a directory changes its time, so this is set each time that it is left.
        var modified: FileTime?
    }

    /// The archive has yet to come as far as `end`.
    private struct Shortfall: Error { let end: Int64 }

    /// A step ends when its work has cost this much. A byte copied costs 1.
    private static let stepCost: Int64 = 32 << 20
    private static let entryCost: Int64 = 32 << 10
    /// Of making sure that a folder which is there already is the one meant.
    private static let listingCost: Int64 = 1 << 20
    private static let pieceBytes: Int64 = 1 << 20

    private let root: Directory
    private let leavesHoles: Bool
    private let sync: FolderSync
    /// Nil once it has read the end mark.
    private var reader: TarReader?
    /// What has come of the archive, from the offset `position` on.
    private var input = ByteQueue()
    private var position: Int64 = 0
    /// The next header cannot be read until the input reaches this offset.
    private var awaited: Int64 = 0
    private var hasAllInput = false
    private var copy: Copy?
    /// Where the last entry went.
    private var parent: Folder
    private var cost: Int64 = 0
    private var contentBytes: Int64 = 0

    init(size: Int64?, into root: Directory, leavingHoles: Bool) throws(SystemError) {
        self.root = root
        leavesHoles = leavingHoles
        sync = try FolderSync(for: root)
        reader = TarReader(size: size ?? .max / 2)
        parent = Folder(path: [], directory: root)
    }

    private var inputEnd: Int64 { position + Int64(input.count) }

    /// The memory that its input takes. An entry's headers, up to 512 KiB, are held until all have come.
    var heldBytes: Int { input.footprint }

    /// How much of the archive has been files' content. Nil until there is enough of it to go by.
    var contentShare: Double? { position < Self.pieceBytes ? nil : Double(contentBytes) / Double(position) }

    mutating func add(_ bytes: ArraySlice<UInt8>) { if reader != nil { input.append(bytes) } }

    mutating func endInput() { hasAllInput = true }

    /// False once it needs more input or, after `endInput`, once everything is there and synced.
    mutating func step() throws -> Bool {
        cost = 0
        while cost < Self.stepCost {
            if try copy == nil ? readEntry() : copySome() { continue }
            input.shrink()
            guard hasAllInput else { return false }
            guard reader == nil else { throw TarReader.invalid("it is cut short") }
            try leaveParent()
            try sync.finish()
            return false
        }
        return true
    }

    /// False if there is none to read.
    private mutating func readEntry() throws -> Bool {
        guard var reader else { return false }
        skip(to: reader.offset)
        guard hasAllInput || inputEnd >= awaited else { return false }
        let entry: TarReader.Entry?
        do {
            entry = try reader.next { range in
                guard hasAllInput || range.upperBound <= inputEnd else {
                    throw Shortfall(end: range.upperBound)
                }
                return Array(input.bytes.dropFirst(Int(range.lowerBound - position)).prefix(range.count))
            }
        } catch let shortfall as Shortfall {
            awaited = shortfall.end
            return false
        }
        self.reader = entry == nil ? nil : reader
        skip(to: entry?.content.lowerBound ?? inputEnd)
        cost += Self.entryCost
        if let entry { try create(entry) }
        return true
    }

    private mutating func skip(to offset: Int64) {
        let count = min(offset, inputEnd) - position
        input.consume(Int(count))
        position += count
    }

    private mutating func create(_ entry: TarReader.Entry) throws {
        guard !entry.isDirectory, let name = entry.path.last else {
            try enter(entry.path)
            parent.modified = entry.modified
            return
        }
        try enter(entry.path.dropLast())
        var source: FileDescriptor?
        var range = entry.content
        if let original = entry.linkTarget {
            try root.descriptor.requireRoom(for: 0)
            guard let file = try link(original, as: name) else { return }
            source = file
            range = try 0..<file.status().size
        }
        let mode: mode_t = entry.isExecutable ? 0o750 : 0o640
        do throws(SystemError) {
            let file = try parent.directory.file(name, flags: O_WRONLY | O_CREAT | O_EXCL, mode: mode)
            copy = Copy(source: source, range: range, target: file, modified: entry.modified)
        } catch {
            throw try refusal(of: name, after: error)
        }
    }

    /// Makes a hard link. Where the disk has none, it returns the original, to be copied.
    private func link(_ original: [FileName], as name: FileName) throws -> FileDescriptor? {
        let missing = TarReader.invalid("the link \(name.description.quoted) leads to no earlier file in it")
        guard let last = original.last else { throw missing }
        var folder = root
        for part in original.dropLast() {
            guard try folder.statusIfPresent(of: part)?.isDirectory == true else { throw missing }
            folder = try folder.directory(part)
        }
        guard try folder.statusIfPresent(of: last)?.isRegular == true else { throw missing }
        do {
            try folder.link(last, into: parent.directory, as: name)
            return nil
        } catch {
            guard [EPERM, EOPNOTSUPP, ENOSYS, EMLINK].contains(error.code) else {
                throw try refusal(of: name, after: error)
            }
            return try folder.file(last, flags: O_RDONLY)
        }
    }

    /// False if it needs more input.
    private mutating func copySome() throws -> Bool {
        guard let current = copy else { return true }
        let (range, target) = (current.range, current.target)
        let wanted = Int(min(range.upperBound - range.lowerBound, Self.pieceBytes))
        let bytes =
            try current.source?.read(upTo: wanted, at: range.lowerBound)[...] ?? input.bytes.prefix(wanted)
        guard !bytes.isEmpty || range.isEmpty else {
            if current.source == nil { return false }
            throw PeerError(.storageFailed, "a file that was unpacked has become shorter")
        }
        try target.append([bytes], leavingHoles: leavesHoles)
        let end = range.lowerBound + Int64(bytes.count)
        if current.source == nil {
            skip(to: end)
            contentBytes += Int64(bytes.count)
        }
        cost += Int64(bytes.count)
        copy?.range = end..<range.upperBound
        guard end == range.upperBound else { return true }
        try target.set(modified: current.modified)
        try sync.finished(target)
        copy = nil
        return true
    }

    /// Makes `path` the parent, and makes what is missing of it.
    private mutating func enter(_ path: [FileName]) throws {
        let depth = zip(path, parent.path).prefix { $0 == $1 }.count
        if depth < parent.path.count {
            // Only one directory is kept open, so the way back starts from the root.
            var directory = root
            for name in path.prefix(depth) { directory = try directory.directory(name) }
            try move(to: directory, at: Array(path.prefix(depth)))
        }
        for name in path[depth...] {
            try makeFolder(name)
            try move(to: parent.directory.directory(name), at: parent.path + [name])
        }
    }

    private mutating func move(to directory: Directory, at path: [FileName]) throws(SystemError) {
        try leaveParent()
        parent = Folder(
            path: path, directory: directory, modified: try directory.descriptor.status().modified)
    }

    private func leaveParent() throws(SystemError) {
        if let modified = parent.modified { try parent.directory.descriptor.set(modified: modified) }
        try sync.finished(parent.directory)
    }

    /// An earlier entry may have made it, but a disk that ignores case must not merge two folders.
    private mutating func makeFolder(_ name: FileName) throws {
        try root.descriptor.requireRoom(for: 0)
        cost += Self.entryCost
        do {
            try parent.directory.makeDirectory(name, mode: 0o750)
        } catch {
            cost += Self.listingCost
            guard error.code == EEXIST, try parent.directory.status(of: name).isDirectory,
                try parent.directory.spelling(of: name) == name.bytes
            else { throw try refusal(of: name, after: error) }
        }
    }

    private func refusal(of name: FileName, after error: SystemError) throws(SystemError) -> any Error {
        let folder = parent.path.flatMap { $0.bytes + [UInt8(ascii: "/")] }
        return try parent.directory.problem(withNew: name, in: folder, after: error).map(TarReader.invalid)
            ?? error
    }
}

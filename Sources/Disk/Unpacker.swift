import Glibc
import Linux
import Model

/// Unpacks an archive into a new, empty directory, a little at a time so that other disk work gets its turn.
/// It makes only files and directories, so no path can be led elsewhere by a link.
package struct Unpacker: Sendable {
    /// A file that is being written.
    private struct Copy {
        let source: FileDescriptor
        /// What is left to copy of `source`.
        var range: Range<Int64>
        let target: FileDescriptor
        let modified: FileTime
    }

    /// A step ends when its work has cost this much. A byte copied costs 1.
    private static let stepCost: Int64 = 32 << 20
    private static let entryCost: Int64 = 32 << 10
    /// Of making sure that a folder which is there already is the one meant.
    private static let listingCost: Int64 = 1 << 20
    private static let pieceBytes: Int64 = 1 << 20

    private let archive: FileDescriptor
    private let size: Int64
    private let root: Directory
    private let leavesHoles: Bool
    private let sync: FolderSync
    private var reader: TarReader
    private var copy: Copy?
    /// Where the last entry went.
    private var parent: (path: [FileName], directory: Directory)
    /// Adding to a directory changes its time, so the times are set in a second pass.
    private var isSecondPass = false
    private var cost: Int64 = 0

    init(archive: FileDescriptor, size: Int64, into root: Directory, leavingHoles: Bool) throws(SystemError) {
        self.archive = archive
        self.size = size
        self.root = root
        leavesHoles = leavingHoles
        sync = try FolderSync(for: root)
        reader = TarReader(size: size)
        parent = ([], root)
    }

    /// False once everything is there and synced.
    package mutating func step() throws -> Bool {
        cost = 0
        while cost < Self.stepCost {
            if copy != nil {
                try copySome()
            } else if let entry = try reader.next(read: { [archive] in
                try archive.read(upTo: $0.count, at: $0.lowerBound)
            }) {
                cost += Self.entryCost
                if isSecondPass { try revisit(entry) } else { try create(entry) }
            } else {
                try leave(toDepth: 0)
                guard !isSecondPass else {
                    try sync.finish()
                    return false
                }
                reader = TarReader(size: size)
                isSecondPass = true
            }
        }
        return true
    }

    private mutating func create(_ entry: TarReader.Entry) throws {
        guard !entry.isDirectory, let name = entry.path.last else {
            try enter(entry.path)
            return try root.descriptor.requireRoom(for: 0)
        }
        try enter(entry.path.dropLast())
        var (source, range) = (archive, entry.content)
        if let original = entry.linkTarget {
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

    private mutating func revisit(_ entry: TarReader.Entry) throws {
        guard entry.isDirectory else { return }
        try enter(entry.path)
        try parent.directory.descriptor.set(modified: entry.modified)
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

    private mutating func copySome() throws {
        guard let current = copy else { return }
        let (range, target) = (current.range, current.target)
        let count = min(range.upperBound - range.lowerBound, Self.pieceBytes)
        let bytes = try current.source.read(upTo: Int(count), at: range.lowerBound)
        guard !bytes.isEmpty || range.isEmpty else { throw TarReader.invalid("it is cut short") }
        try target.append([bytes[...]], leavingHoles: leavesHoles)
        cost += Int64(bytes.count)
        copy?.range = range.lowerBound + Int64(bytes.count)..<range.upperBound
        guard copy?.range.isEmpty == true else { return }
        try target.set(modified: current.modified)
        try sync.finished(target)
        copy = nil
    }

    /// Makes `path` the parent, and makes what is missing of it.
    private mutating func enter(_ path: [FileName]) throws {
        try leave(toDepth: zip(path, parent.path).prefix { $0 == $1 }.count)
        for name in path[parent.path.count...] {
            if !isSecondPass { try makeFolder(name) }
            try sync.finished(parent.directory)
            parent = (parent.path + [name], try parent.directory.directory(name))
        }
    }

    /// Only one directory is kept open, so the way back starts from the root.
    private mutating func leave(toDepth depth: Int) throws(SystemError) {
        guard depth < parent.path.count else { return }
        try sync.finished(parent.directory)
        var directory = root
        for name in parent.path.prefix(depth) { directory = try directory.directory(name) }
        parent = (Array(parent.path.prefix(depth)), directory)
    }

    /// An earlier entry may have made it, but a disk that ignores case must not merge two folders.
    private mutating func makeFolder(_ name: FileName) throws {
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

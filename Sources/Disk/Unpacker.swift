import Glibc
import Linux
import Model

/// Unpacks an archive into a new, empty directory, a little at a time so that other disk work gets its turn.
/// It makes only files and directories, so no path can be led elsewhere by a link.
package struct Unpacker: Sendable {
    private static let entriesPerStep = 1024
    private static let bytesPerStep: Int64 = 32 << 20

    private let archive: FileDescriptor
    private let size: Int64
    private let root: Directory
    private var reader: TarReader
    /// The file being copied, with what is left of it.
    private var current: (file: FileDescriptor, entry: TarReader.Entry)?
    private var parent: (path: [FileName], directory: Directory)
    /// Adding to a directory changes its time, so the times are set in a second pass.
    private var isSecondPass = false

    package init(archive: FileDescriptor, size: Int64, into root: Directory) {
        (self.archive, self.size, self.root, reader, parent) = (
            archive, size, root, TarReader(size: size), ([], root)
        )
    }

    /// False once everything is there and synced.
    package mutating func step() throws -> Bool {
        var budget = Self.bytesPerStep
        for _ in 0..<Self.entriesPerStep where budget > 0 {
            if current == nil {
                guard
                    let entry = try reader.next(read: { [archive] in
                        try archive.read(upTo: $0.count, at: $0.lowerBound)
                    })
                else {
                    guard isSecondPass else {
                        (reader, isSecondPass) = (TarReader(size: size), true)
                        return true
                    }
                    try root.descriptor.syncFileSystem()
                    return false
                }
                try begin(entry)
            }
            budget -= try copySome()
        }
        return true
    }

    private mutating func begin(_ entry: TarReader.Entry) throws {
        do throws(SystemError) {
            if entry.isDirectory {
                let directory = try directory(at: entry.path)
                if isSecondPass { try directory.descriptor.set(modified: entry.modified) }
            } else if !isSecondPass, let name = entry.path.last {
                let directory = try directory(at: entry.path.dropLast())
                current = (
                    try directory.file(
                        name, flags: O_WRONLY | O_CREAT | O_EXCL, mode: entry.isExecutable ? 0o750 : 0o640),
                    entry
                )
            }
        } catch {
            guard [EEXIST, ENOTDIR].contains(error.code) else { throw error }
            throw TarReader.invalid(
                "\(entry.path.map(\.description).joined(separator: "/").quoted) is in it twice")
        }
        if entry.isDirectory, !isSecondPass { try root.descriptor.requireRoom(for: 0) }
    }

    private mutating func copySome() throws -> Int64 {
        guard let (file, entry) = current else { return 0 }
        let bytes = try archive.read(
            upTo: Int(min(entry.content.upperBound - entry.content.lowerBound, 1 << 20)),
            at: entry.content.lowerBound)
        guard !bytes.isEmpty || entry.content.isEmpty else { throw TarReader.invalid("it is cut short") }
        try file.append(bytes)
        current?.entry.content = entry.content.lowerBound + Int64(bytes.count)..<entry.content.upperBound
        if current?.entry.content.isEmpty == true {
            try file.set(modified: entry.modified)
            current = nil
        }
        return Int64(bytes.count)
    }

    private mutating func directory(at path: [FileName]) throws(SystemError) -> Directory {
        if !path.starts(with: parent.path) { parent = ([], root) }
        for name in path[parent.path.count...] {
            parent = (parent.path + [name], try parent.directory.directory(name, creating: 0o750))
        }
        return parent.directory
    }
}

import Glibc
import Linux
import Model

/// Copies a file or a folder onto a disk for good, with its times, execute bits and holes.
struct Copier {
    /// The file cannot be copied, although no call has failed.
    struct Obstacle: Error, CustomStringConvertible {
        let description: String
    }

    private struct Interruption: Error {
        let signal: Int32
    }

    private static let pieceBytes = 1 << 20

    private let signals: TerminalSignals

    init() throws(SystemError) { signals = try TerminalSignals() }

    /// Runs `work`, which may `copy`, with signals held, so that Ctrl-C leaves nothing that `undo` removes.
    func guarding<Value>(_ work: () throws -> Value, undo: () throws -> Void) throws -> Value {
        while true {
            signals.hold()
            defer { signals.release() }
            do { return try work() } catch {
                // The first failure says more, and the next run clears up what this leaves.
                try? undo()
                guard let interruption = error as? Interruption else { throw error }
                signals.release()
                // If it is ignored, as under nohup, we start again.
                signals.obey(interruption.signal)
            }
        }
    }

    /// When it returns, the copy is synced, and so is its entry in `target`.
    func copy(_ original: FileDescriptor, named name: FileName, into target: Directory, as new: FileName)
        throws
    {
        let sync = try FolderSync(for: target)
        let status = try original.status()
        let copied = try copy(name, status, into: target, as: new, within: nil, sync: sync) { original }
        if status.isDirectory { return try sync.finish() }
        try copied.syncWritten()
        try sync.finished(target)
    }

    /// `folder` is the path of its folder within what is copied, with its final slash. It is nil at the top.
    @discardableResult
    private func copy(
        _ name: FileName, _ status: FileStatus, into target: Directory, as new: FileName,
        within folder: [UInt8]?,
        sync: FolderSync, open: () throws -> FileDescriptor
    ) throws -> FileDescriptor {
        try checkSignals()
        let path = (folder ?? []) + name.bytes
        guard status.isDirectory || status.isRegular else {
            throw Obstacle(description: "\(FilePath(path).quoted) is not a file or a folder")
        }
        let copy = try create(new, like: status, in: target, within: folder)
        if status.isDirectory {
            let (inner, outer) = (Directory(try open()), Directory(copy))
            for name in try inner.names() {
                try self.copy(
                    name, inner.status(of: name), into: outer, as: name, within: path + [47], sync: sync
                ) {
                    try inner.file(name, flags: O_RDONLY | O_NONBLOCK)
                }
            }
            try copy.set(modified: status.modified)
            try sync.finished(outer)
        } else {
            let copied = try copyContent(
                of: open(), status, to: copy)
            guard copied >= status.size else {
                throw Obstacle(description: "\(FilePath(path).quoted) shrank while it was copied")
            }
            try copy.set(modified: status.modified)
            if folder != nil { try sync.finished(copy) }
        }
        return copy
    }

    private func create(
        _ name: FileName, like status: FileStatus, in target: Directory, within folder: [UInt8]?
    )
        throws -> FileDescriptor
    {
        do throws(SystemError) {
            guard status.isDirectory else {
                let mode: mode_t = status.isExecutable ? 0o777 : 0o666
                return try target.file(name, flags: O_WRONLY | O_CREAT | O_EXCL, mode: mode)
            }
            try target.makeDirectory(name, mode: 0o777)
            return try target.directory(name).descriptor
        } catch {
            guard let folder, let problem = try target.problem(withNew: name, in: folder, after: error) else {
                throw error
            }
            throw Obstacle(description: problem)
        }
    }

    /// Reads to the end, whatever size is listed, and says how many bytes that was.
    private func copyContent(of original: FileDescriptor, _ status: FileStatus, to copy: FileDescriptor)
        throws
        -> Int64
    {
        let hasHoles = try original.hasHoles(status)
        var offset: Int64 = 0
        while true {
            let expected = max(4096, min(status.size - offset, Int64(Self.pieceBytes)))
            let bytes = try original.read(upTo: Int(expected), at: offset)
            guard !bytes.isEmpty else { return offset }
            try copy.writeAtEnd(bytes[...], leavingHoles: hasHoles)
            offset += Int64(bytes.count)
            try checkSignals()
        }
    }

    private func checkSignals() throws {
        while let signal = try signals.next() {
            guard case .other(let number) = signal, number != SIGCONT else { continue }
            guard number == SIGTSTP else { throw Interruption(signal: number) }
            signals.release()
            signals.obey(number)
            signals.hold()
        }
    }
}

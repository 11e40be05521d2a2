import Glibc
import Linux
import Model

/// Copies a file or a folder, with times and execute bits, so that it appears whole or not at all.
struct Copier {
    private struct Interruption: Error {
        let signal: Int32
    }

    private static let pieceBytes = 1 << 20

    private let signals: TerminalSignals

    init() throws(SystemError) { signals = try TerminalSignals() }

    /// Returns the name used, which has a number if `name` was taken.
    func copy(_ name: FileName, from source: Directory, into target: Directory) throws -> FileName {
        let temporary = FileName(own: ".peerctl-\(Nonce.random())")
        while true {
            // Held, so that Ctrl-C leaves no temporary file behind.
            signals.hold()
            defer { signals.release() }
            do {
                let copy = try copy(name, from: source, into: target, as: temporary)
                if try copy.status().isDirectory { try copy.syncFileSystem() } else { try copy.sync() }
                let final = try target.move(temporary, into: target, as: name)
                try target.descriptor.sync()
                return final
            } catch {
                try? target.remove(temporary)
                guard let interruption = error as? Interruption else { throw error }
                signals.release()
                // If it is ignored, as under nohup, we start again.
                signals.obey(interruption.signal)
            }
        }
    }

    private func copy(_ name: FileName, from source: Directory, into target: Directory, as new: FileName)
        throws
        -> FileDescriptor
    {
        let status = try source.status(of: name)
        let copy: FileDescriptor
        if status.isDirectory {
            let (inner, outer) = (try source.directory(name), try target.directory(new, creating: 0o777))
            for name in try inner.names() { _ = try self.copy(name, from: inner, into: outer, as: name) }
            copy = outer.descriptor
        } else {
            guard status.isRegular else { throw PeerError(.systemError, "\(name) is not a file or a folder") }
            let original = try source.file(name, flags: O_RDONLY | O_NONBLOCK)
            copy = try target.file(
                new, flags: O_WRONLY | O_CREAT | O_EXCL, mode: status.isExecutable ? 0o777 : 0o666)
            var offset: Int64 = 0
            while offset < status.size {
                try checkSignals()
                let bytes = try original.read(
                    upTo: Int(min(status.size - offset, Int64(Self.pieceBytes))), at: offset)
                guard !bytes.isEmpty else {
                    throw PeerError(.systemError, "\(name) shrank while it was copied")
                }
                try copy.writeAll(bytes)
                offset += Int64(bytes.count)
            }
        }
        try copy.set(modified: status.modified)
        return copy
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

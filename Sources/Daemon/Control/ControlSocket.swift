import Glibc
import Linux

/// The listening end of the control socket, with the lock that says it is ours.
struct ControlSocket {
    let descriptor: FileDescriptor
    private let path: String
    private let lock: FileDescriptor

    /// Reuses the path if a crash has left a socket there. `isShared` opens it to the daemon's group.
    init(path: String, isShared: Bool) throws(FatalError) {
        let taken = FatalError(
            "another daemon is already using the socket \(path); stop it, or give this one its own with --socket"
        )
        do {
            try Files.makeDirectory(Files.parent(of: path), mode: isShared ? 0o755 : 0o700)
            let existing = try Files.status(of: path)
            guard existing?.isSocket != false else {
                throw FatalError(
                    "\(path) exists and is not a socket; move it away, or name another with --socket")
            }
            guard let lock = try Files.lock(path + ".lock") else { throw taken }
            if existing != nil {
                guard try Self.isStale(path) else { throw taken }
                try Files.remove(path)
            }
            descriptor = try UnixSocket.listen(at: path, mode: isShared ? 0o660 : 0o600)
            (self.path, self.lock) = (path, lock)
        } catch {
            throw error as? FatalError
                ?? FatalError("\(error); mend that, or name another socket with --socket")
        }
    }

    func remove() { try? Files.remove(path) }

    private static func isStale(_ path: String) throws(SystemError) -> Bool {
        do {
            _ = try UnixSocket.connect(to: path)
            return false
        } catch {
            guard [ECONNREFUSED, ENOENT, EAGAIN].contains(error.code) else { throw error }
            return error.code != EAGAIN
        }
    }
}

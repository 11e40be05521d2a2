import Glibc
import Linux
import Systemd

/// The listening end of the control socket, with the lock that says it is ours.
struct ControlSocket {
    /// Also the one that systemd passed, where that has another path.
    private(set) var descriptors: [FileDescriptor] = []
    /// Nil if the socket at the path is systemd's, and so outlives us.
    private var owned: (path: String, lock: FileDescriptor)?

    /// Reuses the path if a crash has left a socket there. `isShared` opens it to the daemon's group.
    init(path: String, isShared: Bool) throws(FatalError) {
        let taken = FatalError(
            "another daemon is already using the socket \(path); stop it, or give this one its own with --socket"
        )
        do {
            if let (socket, isAtPath) = try ServiceManager.takeSocket(expectedAt: path) {
                descriptors.append(socket)
                if isAtPath { return }
            }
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
            descriptors.append(try UnixSocket.listen(at: path, mode: isShared ? 0o660 : 0o600))
            owned = (path, lock)
        } catch {
            throw error as? FatalError
                ?? FatalError("\(error); mend that, or name another socket with --socket")
        }
    }

    func remove() { if let owned { try? Files.remove(owned.path) } }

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

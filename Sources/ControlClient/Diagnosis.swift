import ControlProtocol
import Glibc
import Linux
import Model

extension PeerError.Name {
    /// Nothing listens on the control socket, or the daemon closed the connection.
    package static let noDaemon: Self = "no_daemon"
    /// A system call failed in the client itself.
    package static let systemError: Self = "system_error"
}

extension CallFailure {
    package init(_ error: SystemError) { self.init(PeerError(.systemError, error.description)) }

    package static func silence(at path: String, lasting time: Duration) -> CallFailure {
        let message = "the daemon at \(path) did not answer in \(time.spoken); it may be frozen or overloaded"
        return CallFailure(PeerError(.timeout, message))
    }
}

/// Works out why the control socket cannot be opened, and what to do about it.
enum Diagnosis {
    static func explain(_ error: SystemError, socket path: String) -> PeerError {
        switch error.code {
        case ENOENT, ENOTDIR:
            PeerError(.noDaemon, "no daemon is running: there is no socket at \(path); \(howToStart(path))")
        case ECONNREFUSED where (try? Files.status(of: path))?.isSocket == false:
            PeerError(.noDaemon, "\(path) is not a socket; check --socket and PEERD_SOCKET")
        case ECONNREFUSED:
            PeerError(.noDaemon, "no daemon is running: the socket \(path) is stale; \(howToStart(path))")
        case EACCES, EPERM:
            PeerError(.permissionDenied, "permission denied on the socket \(path)\(howToGetIn(path))")
        case EAGAIN:
            PeerError(
                .timeout, "the daemon at \(path) accepts no connections; it may be frozen or overloaded")
        case ENAMETOOLONG: .invalid(error.description)
        default: PeerError(.systemError, error.description)
        }
    }

    private static func howToStart(_ path: String) -> String {
        path == SocketPath.system
            ? "start one with `sudo systemctl start peerd`, or with `peerd` where it is not a service"
            : "start one with `peerd --socket \(path)`"
    }

    /// What denies is the deepest part of the path that can still be examined.
    private static func howToGetIn(_ path: String) -> String {
        var obstacle = path
        while true {
            if let status = try? Files.status(of: obstacle) {
                return (obstacle == path ? "" : ", because of the directory \(obstacle)")
                    + advice(for: status)
            }
            let parent = Files.parent(of: obstacle)
            guard parent != obstacle else { return "" }
            obstacle = parent
        }
    }

    private static func advice(for status: FileStatus) -> String {
        let group = Accounts.name(ofGroup: status.group)
        guard status.mode & (status.isDirectory ? S_IXGRP : S_IWGRP) != 0 else {
            return "; it is closed even to its group \(group.quoted), so run peerctl as its owner"
                + " (user \(status.owner)) or with sudo"
        }
        guard status.group != 0 else { return "; it belongs to the group \(group.quoted), so use sudo" }
        return "; join the group \(group.quoted) with `sudo usermod -aG \(group) $USER`, then log in again"
    }
}

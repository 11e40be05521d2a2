import Glibc

package enum UnixSocket {
    /// The socket file is never more open than `mode`, not even for an instant.
    /// Call it before starting threads: it changes the process's umask meanwhile.
    package static func listen(at path: String, mode: mode_t) throws(SystemError) -> FileDescriptor {
        let socket = try FileDescriptor.socket(AF_UNIX, SOCK_STREAM)
        let previous = umask(~mode & 0o777)
        defer { umask(previous) }
        try socket.bind(to: SocketAddress(path: path), named: path)
        try socket.listen()
        return socket
    }

    /// The socket is non-blocking. Fails with `EAGAIN` if the listener's backlog is full.
    package static func connect(to path: String) throws(SystemError) -> FileDescriptor {
        let socket = try FileDescriptor.socket(AF_UNIX, SOCK_STREAM)
        let address = try SocketAddress(path: path)
        try systemCall("connect to \(path)") { address.lend { Glibc.connect(socket.raw, $0, $1) } }
        return socket
    }

    /// Takes a name in the abstract namespace for as long as the result is kept. Nil if
    /// another process has it.
    package static func claim(name: String) throws(SystemError) -> FileDescriptor? {
        let socket = try FileDescriptor.socket(AF_UNIX, SOCK_STREAM)
        do {
            try socket.bind(to: SocketAddress(path: "\0" + name), named: name)
            return socket
        } catch {
            guard error.code == EADDRINUSE else { throw error }
            return nil
        }
    }

    /// Two stream sockets joined to each other. Both are non-blocking.
    package static func pair() throws(SystemError) -> (FileDescriptor, FileDescriptor) {
        var ends: [Int32] = [-1, -1]
        let type = Int32(SOCK_STREAM.rawValue | SOCK_NONBLOCK.rawValue | SOCK_CLOEXEC.rawValue)
        try systemCall("open a socket pair") { socketpair(AF_UNIX, type, 0, &ends) }
        return (FileDescriptor(owning: ends[0]), FileDescriptor(owning: ends[1]))
    }

    /// The user that the other end ran as when it connected, with the groups that it had then.
    package static func peerUser(of socket: FileDescriptor) throws(SystemError) -> Accounts.User {
        // struct ucred: process, user, group.
        let (_, user, group) = try socket.option(
            SOL_SOCKET, SO_PEERCRED, zero: (pid_t(0), uid_t.max, gid_t.max))
        // Given too little room, the kernel says how much it needs; see unix(7).
        var length: socklen_t = 0
        getsockopt(socket.raw, SOL_SOCKET, SO_PEERGROUPS, nil, &length)
        var groups = [gid_t](repeating: 0, count: Int(length) / MemoryLayout<gid_t>.size)
        try systemCall("read a client's groups") {
            getsockopt(socket.raw, SOL_SOCKET, SO_PEERGROUPS, &groups, &length)
        }
        return Accounts.User(id: user, groups: [group] + groups)
    }
}

import Glibc
import Model

/// What a client needs to join a stream to something of its own.
extension FileDescriptor {
    /// Whether this is our terminal, and another job has it.
    package var isTerminalOfAnotherJob: Bool { ![-1, getpgrp()].contains(tcgetpgrp(raw)) }

    /// Sends on from a regular file's position without copying, until its end or any failure. Reading and
    /// writing in the usual way then carries on from there, and says what failed.
    package func sendWithoutCopying(from file: FileDescriptor) {
        guard (try? file.status().isRegular) == true else { return }
        do {
            while case let count = try unlessBlocked("send a file", { sendfile(raw, file.raw, nil, 1 << 20) }),
                count != 0
            {
                if count == nil { _ = try Poll.wait(for: [.writable(self)], until: nil) }
            }
        } catch {}
    }

    /// Lets the reader of standard output see its end while this process goes on.
    package static func endStandardOutput() {
        // One socket for both directions stays open as standard input. Any other may have more writers.
        var (input, output) = (stat(), stat())
        if fstat(0, &input) == 0, fstat(1, &output) == 0,
            (input.st_dev, input.st_ino) == (output.st_dev, output.st_ino)
        {
            standardOutput.shutDownWriting()
        }
        guard let nothing = try? FileDescriptor(opening: "/dev/null", flags: O_WRONLY) else { return }
        _ = withExtendedLifetime(nothing) { dup2(nothing.raw, STDOUT_FILENO) }
    }
}

extension TCPSocket {
    /// Listens at one address.
    package static func listen(at endpoint: Endpoint) throws(SystemError) -> FileDescriptor {
        let socket = try FileDescriptor.socket(endpoint.address.family.domain, SOCK_STREAM)
        try socket.setOption(SOL_SOCKET, SO_REUSEADDR, to: Int32(1))
        try socket.bind(to: SocketAddress(endpoint), named: endpoint.text(zone: nil))
        try socket.listen()
        return socket
    }

    /// For a relay, whose sources have already chosen how to group their bytes.
    package static func sendAtOnce(_ socket: FileDescriptor) {
        try? socket.setOption(IPPROTO_TCP, TCP_NODELAY, to: Int32(1))
    }

    /// Undoes `discardOnClose`.
    package static func deliverOnClose(_ socket: FileDescriptor) {
        try? socket.setOption(SOL_SOCKET, SO_LINGER, to: linger(l_onoff: 0, l_linger: 0))
    }
}

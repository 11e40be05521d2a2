import CLinux
import Glibc
import Model

/// What all kinds of socket have in common.
extension FileDescriptor {
    static func socket(_ domain: Int32, _ type: __socket_type, protocol number: Int32 = 0)
        throws(SystemError) -> FileDescriptor
    {
        let flags = Int32(type.rawValue | SOCK_NONBLOCK.rawValue | SOCK_CLOEXEC.rawValue)
        return FileDescriptor(owning: try systemCall("open a socket") { Glibc.socket(domain, flags, number) })
    }

    /// A socket bound to `port` at every address of both families. With `sharesPort`, it may stand beside
    /// one that has called `sharePort`.
    static func anyAddress(_ type: __socket_type, port: UInt16, interface: Int?, sharesPort: Bool)
        throws(SystemError)
        -> FileDescriptor
    {
        let socket: FileDescriptor
        let address: SocketAddress
        if let dualStack = try ipv6Socket(type) {
            socket = dualStack
            try socket.setOption(IPPROTO_IPV6, IPV6_V6ONLY, to: Int32(0))
            var layout = sockaddr_in6()
            (layout.sin6_family, layout.sin6_port) = (sa_family_t(AF_INET6), port.bigEndian)
            address = SocketAddress(layout: layout)
        } else {
            socket = try FileDescriptor.socket(AF_INET, type)
            var layout = sockaddr_in()
            (layout.sin_family, layout.sin_port) = (sa_family_t(AF_INET), port.bigEndian)
            address = SocketAddress(layout: layout)
        }
        if type == SOCK_STREAM { try socket.setOption(SOL_SOCKET, SO_REUSEADDR, to: Int32(1)) }
        if sharesPort { try socket.sharePort() }
        if let interface { try socket.bind(toInterface: interface) }
        try socket.bind(to: address, named: "port \(port)")
        return socket
    }

    /// Nil where the kernel has no IPv6, or a sandbox forbids it. A passing shortage is an error.
    private static func ipv6Socket(_ type: __socket_type) throws(SystemError) -> FileDescriptor? {
        do {
            return try socket(AF_INET6, type)
        } catch {
            guard [EAFNOSUPPORT, EPROTONOSUPPORT, EPERM, EACCES].contains(error.code) else { throw error }
            return nil
        }
    }

    /// Lets this user's other sockets have the same port, if they too ask for that. It works after binding.
    package func sharePort() throws(SystemError) { try setOption(SOL_SOCKET, SO_REUSEPORT, to: Int32(1)) }

    /// Nil if no connection is waiting. The new socket is non-blocking.
    package func accept() throws(SystemError) -> FileDescriptor? {
        let flags = Int32(SOCK_NONBLOCK.rawValue | SOCK_CLOEXEC.rawValue)
        do {
            return try unlessBlocked("accept a connection") { accept4(raw, nil, nil, flags) }.map(
                FileDescriptor.init(owning:))
        } catch {
            // These belong to a connection that has died already, and not to the listener; see accept(2).
            let stillborn = [
                ECONNABORTED, EPROTO, ENETDOWN, ENETUNREACH, EHOSTDOWN, EHOSTUNREACH, ENONET, ENOPROTOOPT,
            ]
            guard stillborn.contains(error.code) else { throw error }
            return nil
        }
    }

    /// Like `write`, but a closed connection is an error and never a signal. It never blocks, whatever
    /// another holder of the socket has made of its flags.
    package func send(_ bytes: ArraySlice<UInt8>) throws(SystemError) -> Int { try send(bytes, flags: 0) }

    func send(_ bytes: ArraySlice<UInt8>, flags: Int) throws(SystemError) -> Int {
        try unlessBlocked("send") {
            bytes.withUnsafeBytes {
                Glibc.send(raw, $0.baseAddress, $0.count, Int32(MSG_NOSIGNAL | MSG_DONTWAIT | flags))
            }
        } ?? 0
    }

    /// Like `read`, but it too never blocks.
    package func readNow(upTo limit: Int) throws(SystemError) -> [UInt8]? {
        try read(upTo: limit) { recv(raw, $0, limit, Int32(MSG_DONTWAIT)) }
    }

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

    /// Fewer wake-ups for a socket that carries bulk. The kernel caps it at `net.core.wmem_max`.
    package func widenSendBuffer() { try? setOption(SOL_SOCKET, SO_SNDBUF, to: Int32(512 << 10)) }

    /// Ends it for every holder, where closing would drop only our share.
    package func shutDownBoth() { _ = shutdown(raw, Int32(SHUT_RDWR)) }

    package func shutDownWriting() { _ = shutdown(raw, Int32(SHUT_WR)) }

    package var localEndpoint: Endpoint? { endpoint(from: getsockname) }
    package var remoteEndpoint: Endpoint? { endpoint(from: getpeername) }

    private func endpoint(
        from call: (Int32, UnsafeMutablePointer<sockaddr>?, UnsafeMutablePointer<socklen_t>?) -> Int32
    ) -> Endpoint? {
        var address = SocketAddress()
        return address.fill { call(raw, $0, $1) } == 0 ? address.endpoint : nil
    }

    func bind(to address: SocketAddress, named name: @autoclosure () -> String) throws(SystemError) {
        try systemCall("bind to \(name())") { address.lend { Glibc.bind(raw, $0, $1) } }
    }

    func bind(toInterface index: Int) throws(SystemError) {
        try setOption(SOL_SOCKET, SO_BINDTOIFINDEX, to: Int32(truncatingIfNeeded: index))
    }

    func listen() throws(SystemError) { try systemCall("listen") { Glibc.listen(raw, SOMAXCONN) } }

    func setOption(_ level: some BinaryInteger, _ name: Int32, to value: some Any)
        throws(SystemError)
    {
        try systemCall("set socket option \(level)/\(name)") {
            withUnsafeBytes(of: value) {
                setsockopt(raw, Int32(level), name, $0.baseAddress, socklen_t($0.count))
            }
        }
    }

    func option<Value>(_ level: some BinaryInteger, _ name: Int32, zero: Value)
        throws(SystemError) -> Value
    {
        var value = zero
        var length = socklen_t(MemoryLayout<Value>.size)
        try systemCall("read socket option \(level)/\(name)") {
            withUnsafeMutableBytes(of: &value) {
                getsockopt(raw, Int32(level), name, $0.baseAddress, &length)
            }
        }
        return value
    }
}

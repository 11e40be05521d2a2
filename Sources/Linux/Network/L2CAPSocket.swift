import Glibc
import Model

/// Bluetooth LE connection-oriented channels: reliable packets, with no pairing.
package enum L2CAPSocket {
    /// The largest packet that we take. The kernel grants the sender credit for about one at a time.
    package static let receiveBytes = 4096

    /// The kernel charges `sendBufferBytes` about 1 KiB for each radio frame, which may hold only 23 bytes,
    /// and takes a packet whole or not at all. So one packet must always fit in a half-empty buffer.
    private static let packetBytes = 1024
    private static let sendBufferBytes: Int32 = 48 << 10
    /// Older kernels grant credit even when this is full, and then drop packets.
    private static let receiveBufferBytes: Int32 = 1 << 20

    // From the kernel's bluetooth.h, which is not among its user-space headers.
    private static let level: Int32 = 274
    private static let sendMTU: Int32 = 12
    private static let receiveMTU: Int32 = 13
    private static let publicAddress: UInt8 = 1
    private static let randomAddress: UInt8 = 2

    /// Listens at an adapter's address, on a PSM that the kernel picks and `localEndpoint` tells.
    package static func listen(on adapter: BluetoothEndpoint) throws(SystemError) -> FileDescriptor {
        let socket = try open(on: adapter)
        try socket.listen()
        return socket
    }

    /// Returns at once. The socket turns writable when it has connected.
    package static func connect(to endpoint: BluetoothEndpoint, from adapter: BluetoothEndpoint)
        throws(SystemError) -> FileDescriptor
    {
        let socket = try open(on: adapter)
        do {
            try systemCall("connect") { address(endpoint).lend { Glibc.connect(socket.raw, $0, $1) } }
        } catch {
            if error.code != EINPROGRESS { throw error }
        }
        return socket
    }

    /// Sizes a connected socket's buffers, and returns how much to send in one packet.
    package static func tune(_ socket: FileDescriptor) throws(SystemError) -> Int {
        try socket.setOption(SOL_SOCKET, SO_SNDBUF, to: sendBufferBytes)
        try socket.setOption(SOL_SOCKET, SO_RCVBUF, to: receiveBufferBytes)
        return max(1, min(packetBytes, Int(try socket.option(level, sendMTU, zero: UInt16(0)))))
    }

    package static func localEndpoint(of socket: FileDescriptor) -> BluetoothEndpoint? {
        endpoint { getsockname(socket.raw, $0, $1) }
    }

    package static func remoteEndpoint(of socket: FileDescriptor) -> BluetoothEndpoint? {
        endpoint { getpeername(socket.raw, $0, $1) }
    }

    private static func open(on adapter: BluetoothEndpoint) throws(SystemError) -> FileDescriptor {
        let socket = try FileDescriptor.socket(AF_BLUETOOTH, SOCK_SEQPACKET)
        try socket.bind(to: address(adapter), named: "the adapter")
        try socket.setOption(level, receiveMTU, to: UInt16(receiveBytes))
        return socket
    }

    /// `sockaddr_l2`: the family, then in little-endian order the PSM, address and channel, then the kind.
    private static func address(_ endpoint: BluetoothEndpoint) -> SocketAddress {
        let family = withUnsafeBytes(of: sa_family_t(AF_BLUETOOTH)) { Array($0) }
        let psm = withUnsafeBytes(of: endpoint.psm.littleEndian) { Array($0) }
        let kind = endpoint.isRandom ? randomAddress : publicAddress
        return SocketAddress(bytes: family + psm + Array(endpoint.address.reversed()) + [0, 0, kind, 0])
    }

    private static func endpoint(
        from call: (UnsafeMutablePointer<sockaddr>, UnsafeMutablePointer<socklen_t>) -> Int32
    ) -> BluetoothEndpoint? {
        var address = SocketAddress()
        guard address.fill(call) == 0 else { return nil }
        let bytes = address.bytes
        return BluetoothEndpoint(
            address: bytes[4..<10].reversed(), isRandom: bytes[12] == randomAddress,
            psm: UInt16(bytes[2]) | UInt16(bytes[3]) << 8)
    }
}

import Glibc
import Model

/// A port on both families; on one interface, or on all.
package struct UDPSocket {
    package let descriptor: FileDescriptor

    package init(port: UInt16, interface: Int?, sharesPort: Bool = false) throws(SystemError) {
        descriptor = try FileDescriptor.anyAddress(
            SOCK_DGRAM, port: port, interface: interface, sharesPort: sharesPort)
        try descriptor.setOption(SOL_SOCKET, SO_RCVBUF, to: Int32(2 << 20))
    }

    /// Linux lets a dual-stack socket send to an IPv4 socket address as it is.
    package func send(_ packet: [UInt8], to endpoint: Endpoint) throws(SystemError) {
        try descriptor.sendDatagram(packet, to: SocketAddress(endpoint))
    }

    /// Has room for a jumbo frame.
    package func receive() throws(SystemError) -> [UInt8]? {
        try descriptor.receiveDatagram(upTo: 9216)?.packet
    }
}

import Glibc
import Model

/// What the UDP and multicast sockets have in common.
extension FileDescriptor {
    func sendDatagram(_ packet: [UInt8], to address: SocketAddress) throws(SystemError) {
        try systemCall("send a datagram") { address.lend { sendto(raw, packet, packet.count, 0, $0, $1) } }
    }

    /// Nil if none is waiting.
    func receiveDatagram(upTo limit: Int) throws(SystemError) -> (packet: [UInt8], source: Endpoint)? {
        var address = SocketAddress()
        var packet: [UInt8] = []
        let count = try unlessBlocked("receive a datagram") {
            withUnsafeTemporaryAllocation(of: UInt8.self, capacity: limit) { buffer in
                let count = address.fill { recvfrom(raw, buffer.baseAddress, limit, 0, $0, $1) }
                if count > 0 { packet = Array(buffer[..<count]) }
                return count
            }
        }
        guard count != nil, let source = address.endpoint else { return nil }
        return (packet, source)
    }
}

import Glibc
import Model

/// The mDNS group on one interface and family.
///
/// It is bound to the group's address and to the device, so it shares port 5353 with other
/// responders and never takes a unicast packet that was meant for one of them.
package struct MulticastSocket {
    package let descriptor: FileDescriptor
    private let group: SocketAddress

    package init(interface: Int, family: IPAddress.Family) throws(SystemError) {
        guard let address = IPAddress(family == .v4 ? "224.0.0.251" : "ff02::fb") else {
            preconditionFailure("the group addresses are constants")
        }
        let index = Int32(truncatingIfNeeded: interface)
        group = SocketAddress(address, port: 5353, scope: interface)
        descriptor = try FileDescriptor.socket(family.domain, SOCK_DGRAM)
        try descriptor.setOption(SOL_SOCKET, SO_REUSEADDR, to: Int32(1))
        try descriptor.setOption(SOL_SOCKET, SO_REUSEPORT, to: Int32(1))
        // A whole fleet may answer one query within the same 100 ms.
        try descriptor.setOption(SOL_SOCKET, SO_RCVBUF, to: Int32(1 << 20))
        try descriptor.bind(toInterface: interface)
        try descriptor.bind(to: group, named: "port 5353")
        switch family {
        case .v4:
            var request = ip_mreqn()
            withUnsafeMutableBytes(of: &request.imr_multiaddr) { $0.copyBytes(from: address.bytes) }
            request.imr_ifindex = index
            try descriptor.setOption(IPPROTO_IP, IP_ADD_MEMBERSHIP, to: request)
            try descriptor.setOption(IPPROTO_IP, IP_MULTICAST_IF, to: request)
            try descriptor.setOption(IPPROTO_IP, IP_MULTICAST_TTL, to: Int32(255))
            try descriptor.setOption(IPPROTO_IP, IP_TTL, to: Int32(255))
        case .v6:
            var request = ipv6_mreq()
            withUnsafeMutableBytes(of: &request.ipv6mr_multiaddr) { $0.copyBytes(from: address.bytes) }
            request.ipv6mr_interface = UInt32(bitPattern: index)
            try descriptor.setOption(IPPROTO_IPV6, IPV6_JOIN_GROUP, to: request)
            try descriptor.setOption(IPPROTO_IPV6, IPV6_MULTICAST_IF, to: index)
            try descriptor.setOption(IPPROTO_IPV6, IPV6_MULTICAST_HOPS, to: Int32(255))
            try descriptor.setOption(IPPROTO_IPV6, IPV6_UNICAST_HOPS, to: Int32(255))
        }
    }

    /// Left alone, the kernel sends from another interface's address when this one's has host scope,
    /// as on loopback.
    package func setSource(_ address: IPAddress, interface: Int) throws(SystemError) {
        guard address.family == .v4 else { return }
        var request = ip_mreqn()
        withUnsafeMutableBytes(of: &request.imr_address) { $0.copyBytes(from: address.bytes) }
        request.imr_ifindex = Int32(truncatingIfNeeded: interface)
        try descriptor.setOption(IPPROTO_IP, IP_MULTICAST_IF, to: request)
    }

    /// Sends to the group unless `endpoint` is given.
    package func send(_ packet: [UInt8], to endpoint: Endpoint? = nil) throws(SystemError) {
        try descriptor.sendDatagram(packet, to: endpoint.map(SocketAddress.init) ?? group)
    }

    /// Reads one byte more than RFC 6762 §17 allows, so that a longer packet shows as such.
    package func receive() throws(SystemError) -> (packet: [UInt8], source: Endpoint)? {
        try descriptor.receiveDatagram(upTo: 9001)
    }
}

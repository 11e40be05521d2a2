import CLinux
import Glibc
import Model

/// The kernel's view of the network interfaces (rtnetlink(7)).
package enum Netlink {
    /// Turns readable when an interface, an address, a route or a rule changes. Its messages are only a
    /// cue to call `interfaces` again, so losing some to an overrun does no harm.
    package static func monitor() throws(SystemError) -> FileDescriptor {
        try open(
            groups: RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR | RTMGRP_IPV4_ROUTE
                | RTMGRP_IPV6_ROUTE | RTMGRP_IPV4_RULE | 1 << Int32(RTNLGRP_IPV6_RULE.rawValue - 1))
    }

    /// Returns whether a route or a routing rule may have changed.
    package static func drain(_ monitor: FileDescriptor) -> Bool {
        var isRouting = false
        for _ in 0..<256 {
            do {
                guard let message = try monitor.read(upTo: 256) else { break }
                let type = Int(load(nlmsghdr.self, from: message[...])?.nlmsg_type ?? 0)
                if [RTM_NEWROUTE, RTM_DELROUTE, RTM_NEWRULE, RTM_DELRULE].contains(type) { isRouting = true }
            } catch {
                // An overrun, and what was lost may have been anything.
                return true
            }
        }
        return isRouting
    }

    /// The index of the interface that the routing table chooses for `address`. Nil if it has no way there.
    package static func outgoingInterface(toward address: IPAddress) throws(SystemError) -> Int? {
        var query = rtmsg()
        query.rtm_family = UInt8(address.family.domain)
        query.rtm_dst_len = UInt8(8 * address.bytes.count)
        let destination = rtattr(
            rta_len: UInt16(MemoryLayout<rtattr>.size + address.bytes.count),
            rta_type: UInt16(RTA_DST.rawValue))
        let socket = try open(groups: 0)
        try request(
            RTM_GETROUTE, flags: 0, body: bytes(of: query) + bytes(of: destination) + address.bytes,
            on: socket)
        // The kernel has answered by the time that the request is written.
        guard let reply = try socket.read(upTo: 4096), let envelope = load(nlmsghdr.self, from: reply[...])
        else { throw SystemError("look up a route", code: EPROTO) }
        guard envelope.nlmsg_type == RTM_NEWROUTE else { return nil }
        let body = reply.dropFirst(MemoryLayout<nlmsghdr>.size + MemoryLayout<rtmsg>.size)
        return attributes(in: body)[Int(RTA_OIF.rawValue)].flatMap { load(Int32.self, from: $0) }.map {
            Int($0)
        }
    }

    /// Those that are up and have a carrier, in order of index. A change made during the call
    /// may be missed, but it also wakes a monitor.
    package static func interfaces() throws(SystemError) -> [NetworkInterface] {
        for _ in 0..<16 {
            do { return try readInterfaces() } catch { if error.code != EAGAIN { throw error } }
        }
        return try readInterfaces()
    }

    private static func readInterfaces() throws(SystemError) -> [NetworkInterface] {
        let socket = try open(groups: 0)
        var interfaces: [Int: NetworkInterface] = [:]
        for message in try dump(RTM_GETLINK, of: ifinfomsg(), from: socket) {
            let flags = Int(message.header.ifi_flags)
            guard flags & IFF_UP != 0, flags & IFF_RUNNING != 0, let name = message.attributes[IFLA_IFNAME]
            else { continue }
            let index = Int(message.header.ifi_index)
            interfaces[index] = NetworkInterface(
                index: index, name: String(decoding: name.prefix { $0 != 0 }, as: UTF8.self),
                isLoopback: flags & IFF_LOOPBACK != 0, canMulticast: flags & IFF_MULTICAST != 0, addresses: []
            )
            interfaces[index]?.mtu = message.attributes[IFLA_MTU].flatMap { load(Int32.self, from: $0) }.map {
                Int($0)
            }
        }
        for message in try dump(RTM_GETADDR, of: ifaddrmsg(), from: socket) {
            // On a point-to-point link, IFA_ADDRESS is the far end.
            guard Int32(message.header.ifa_flags) & (IFA_F_TENTATIVE | IFA_F_DADFAILED) == 0,
                let bytes = message.attributes[IFA_LOCAL] ?? message.attributes[IFA_ADDRESS],
                let ip = IPAddress(bytes: Array(bytes))
            else { continue }
            interfaces[Int(message.header.ifa_index)]?.addresses
                .append(.init(ip: ip, prefixBits: Int(message.header.ifa_prefixlen)))
        }
        return interfaces.values.sorted { $0.index < $1.index }
    }

    private static func open(groups: Int32) throws(SystemError) -> FileDescriptor {
        let socket = try FileDescriptor.socket(AF_NETLINK, SOCK_RAW, protocol: NETLINK_ROUTE)
        var layout = sockaddr_nl()
        (layout.nl_family, layout.nl_groups) = (sa_family_t(AF_NETLINK), UInt32(groups))
        try socket.bind(to: SocketAddress(layout: layout), named: "netlink")
        return socket
    }

    private static func dump<Header: BitwiseCopyable>(
        _ type: Int, of query: Header, from socket: FileDescriptor
    )
        throws(SystemError) -> [(header: Header, attributes: [Int: ArraySlice<UInt8>])]
    {
        try request(type, flags: NLM_F_ROOT | NLM_F_MATCH, body: bytes(of: query), on: socket)
        var results: [(Header, [Int: ArraySlice<UInt8>])] = []
        // The kernel makes each part of a dump ready within the call before, so no read finds nothing.
        while let part = try socket.read(upTo: 65536), !part.isEmpty {
            for (envelope, body) in records(
                in: part[...], length: { (next: nlmsghdr) in Int(next.nlmsg_len) })
            {
                // A dump that a change has interrupted may lack what never changed.
                guard Int32(envelope.nlmsg_flags) & NLM_F_DUMP_INTR == 0 else {
                    throw SystemError("list the interfaces", code: EAGAIN)
                }
                if envelope.nlmsg_type == NLMSG_DONE || envelope.nlmsg_type == NLMSG_ERROR {
                    let code = -(load(Int32.self, from: body) ?? 0)
                    guard code != 0 || envelope.nlmsg_type == NLMSG_ERROR else { return results }
                    throw SystemError("list the interfaces", code: code > 0 ? code : EPROTO)
                }
                guard let header = load(Header.self, from: body) else { continue }
                results.append((header, attributes(in: body.dropFirst(MemoryLayout<Header>.size))))
            }
        }
        throw SystemError("list the interfaces", code: EPROTO)
    }

    private static func request(_ type: Int, flags: Int32, body: [UInt8], on socket: FileDescriptor)
        throws(SystemError)
    {
        let envelope = nlmsghdr(
            nlmsg_len: UInt32(MemoryLayout<nlmsghdr>.size + body.count), nlmsg_type: UInt16(type),
            nlmsg_flags: UInt16(NLM_F_REQUEST | flags), nlmsg_seq: 1, nlmsg_pid: 0)
        try socket.writeAll(bytes(of: envelope) + body)
    }

    private static func attributes(in bytes: ArraySlice<UInt8>) -> [Int: ArraySlice<UInt8>] {
        let all = records(in: bytes) { (next: rtattr) in Int(next.rta_len) }
        return Dictionary(all.map { (Int($0.rta_type), $1) }) { first, _ in first }
    }

    private static func bytes(of value: some BitwiseCopyable) -> [UInt8] {
        withUnsafeBytes(of: value) { Array($0) }
    }

    /// Splits records whose header gives their whole length, each padded to four bytes.
    private static func records<Header: BitwiseCopyable>(in bytes: ArraySlice<UInt8>, length: (Header) -> Int)
        -> [(Header, ArraySlice<UInt8>)]
    {
        var rest = bytes
        var records: [(Header, ArraySlice<UInt8>)] = []
        while let header = load(Header.self, from: rest), length(header) >= MemoryLayout<Header>.size {
            records.append((header, rest.prefix(length(header)).dropFirst(MemoryLayout<Header>.size)))
            rest = rest.dropFirst((length(header) + 3) & ~3)
        }
        return records
    }

    private static func load<Value: BitwiseCopyable>(_: Value.Type, from bytes: ArraySlice<UInt8>) -> Value? {
        guard bytes.count >= MemoryLayout<Value>.size else { return nil }
        return bytes.withUnsafeBytes { $0.loadUnaligned(as: Value.self) }
    }
}

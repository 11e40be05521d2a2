import Discovery
import Glibc
import Links
import Linux
import Mesh
import Model
import Runtime

extension Finding {
    /// Why a peer that is heard has no link, as far as the dials to its advertised addresses show.
    /// Nil until each of them has failed, and if the peer itself has said why.
    init?(unreached peer: Peer, interfaces: InterfaceTable) {
        let dialled = Set(peer.heardEndpoints.map(LinkAddress.ip)).intersection(peer.addresses)
        let all = peer.dialFailures.filter { dialled.contains($0.address) }
        guard let nearby = peer.nearby, let last = all.last, all.count == dialled.count else { return nil }
        guard !peer.isAwaitingAnswer else { return nil }
        for failure in all { if case .refused = failure.cause { return nil } }
        // Another machine at one of its addresses says nothing of the others.
        let failures = all.filter { if case .wrongKey = $0.cause { false } else { true } }
        let describe = { (failure: DialFailure) in "\(peer.text(failure.address)): \(failure.cause)" }
        let finding = { (kind: Kind, cause: String, fix: String) in
            Finding(kind, about: peer.label, cause: "\(peer.label) \(cause)", fix: fix)
        }
        let port = last.address.endpoint?.port ?? Release.defaultPort
        let openPort = "allow TCP port \(port) in its firewall, or ours in this machine's"

        // The dial that got furthest says most.
        if failures.isEmpty {
            self = finding(
                .handshakeFailed, "is advertised, but is not at its address (\(describe(last)))",
                "check that no two machines have one address")
        } else if let failure = failures.last(where: \.hadConnected) {
            self = finding(
                .handshakeFailed,
                "is nearby and its port is open, but no handshake ends (\(describe(failure)))",
                "check that its daemon is not frozen, and that no other program has its port")
        } else if let failure = failures.last(where: { $0.systemError?.code == ECONNREFUSED }) {
            self = finding(
                .portBlocked, "is nearby but cannot be reached (\(describe(failure)))",
                "if its daemon is running, " + openPort)
        } else if let (theirs, interface) = Self.foreignAddress(of: nearby, interfaces: interfaces) {
            let ours = interface.addresses.filter { !$0.ip.isLinkLocal || $0.ip.family == .v4 }.prefix(4)
                .map { "\($0.ip)/\($0.prefixBits)" }.joined(separator: ", ")
            self = finding(
                .differentSubnets,
                "is heard on \(interface.name) but cannot be reached, and its address \(theirs) is outside this "
                    + "machine's subnets there (\(ours.isEmpty ? "none" : ours))",
                "give both machines addresses in one subnet, turn IPv6 on, or add a route each way")
        } else if let failure = failures.last(where: { $0.address.endpoint?.forcedInterface != nil }),
            let interface = failure.address.endpoint?.forcedInterface.flatMap({ interfaces[$0] })
        {
            self = finding(
                .routeConflict,
                "is heard on \(interface.name), but this machine's routes to it do not lead there, and a dial "
                    + "through \(interface.name) fails too (\(describe(failure)))",
                "if a VPN covers this network, have it leave the network out of its routes and its firewall; "
                    + "otherwise " + openPort)
        } else if let failure = failures.last(where: { !$0.isOurs }) {
            self = finding(
                .portBlocked, "is nearby but cannot be reached (\(describe(failure)))",
                "if it is still on, " + openPort + ", and look for client isolation on the access point")
        } else {
            self = finding(
                .dialFailed, "is nearby, but this machine cannot dial it (\(describe(last)))",
                Advice(last.cause).fix ?? "see the log")
        }
    }

    /// One of its addresses and where that was heard, if none of them is in a subnet that we have there.
    private static func foreignAddress(of nearby: NearbyPeer, interfaces: InterfaceTable) -> (
        IPAddress, NetworkInterface
    )? {
        let heard = nearby.endpoints.flatMap { endpoint in
            nearby.interfaces[endpoint.address, default: []].compactMap { interfaces[$0] }.map {
                (endpoint.address, $0)
            }
        }
        let isShared = heard.contains { address, interface in
            interface.addresses.contains { $0.ip.sharesPrefix(with: address, bits: $0.prefixBits) }
        }
        return isShared ? nil : heard.first
    }
}

extension DialFailure {
    fileprivate var systemError: SystemError? { if case .system(let error) = cause { error } else { nil } }

    fileprivate var isOurs: Bool { if case .excluded = cause { true } else { systemError?.isOurs == true } }
}

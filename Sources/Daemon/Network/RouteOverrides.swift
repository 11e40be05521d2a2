import Discovery
import Linux
import Model

/// Finds the nearby peers that the routing table would not reach through the interface where they are heard: those
/// behind a VPN's route, and those in another subnet on our wire. Has them dialled, and answered, through it.
final class RouteOverrides {
    private let node: Node
    private let roster: Roster
    private let listener: Listener
    private var interfaces: [PeerID: Set<Int>] = [:]

    init(node: Node, roster: Roster, listener: Listener) {
        self.node = node
        self.roster = roster
        self.listener = listener
    }

    /// Call when its advertisement has changed, come or gone.
    func review(_ peer: Peer) {
        peer.forcedEndpoints = peer.nearby.map(forcedEndpoints) ?? []
        let wanted = Set(peer.forcedEndpoints.compactMap(\.forcedInterface))
        guard wanted != interfaces[peer.id, default: []] else { return }
        interfaces[peer.id] = wanted.isEmpty ? nil : wanted
        listener.forcedInterfaces = Set(interfaces.values.joined())
    }

    func networkChanged() {
        for peer in roster.active.values where peer.nearby != nil { review(peer) }
    }

    private func forcedEndpoints(of nearby: NearbyPeer) -> [Endpoint] {
        nearby.endpoints.flatMap { endpoint -> [Endpoint] in
            // A link-local address names its interface already, and one of our own needs none.
            let address = endpoint.address
            guard !address.isLinkLocal, node.interfaces.owner(of: endpoint) == nil else { return [] }
            let heardOn = nearby.interfaces[address, default: []].filter {
                node.interfaces[$0]?.isLoopback == false
            }
            do {
                if let routed = try Netlink.outgoingInterface(toward: address), heardOn.contains(routed) {
                    return []
                }
            } catch {
                node.log(.debug, "\(address) will be dialled both ways: \(error)")
            }
            return heardOn.map(endpoint.through)
        }
    }
}

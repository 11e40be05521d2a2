import Discovery
import Links
import Model

/// Keeps peers in step with what mDNS hears.
///
/// The routing table would not reach some of them through the interface where they are heard: those
/// behind a VPN's route, and those in another subnet on our wire. This has them dialled, and answered,
/// through that interface.
final class NearbyPeers: Service {
    private let localPeer: LocalPeer
    private let roster: Roster
    private let discovery: MulticastDiscovery
    private let listener: Listener
    private var forcedInterfaces: [PeerID: Set<Int>] = [:]

    init(roster: Roster, discovery: MulticastDiscovery, listener: Listener, admission: Admission) {
        self.roster = roster
        self.discovery = discovery
        self.listener = listener
        localPeer = roster.localPeer
        discovery.onSighting = { [weak self] sighting in
            switch sighting {
            case .nearby(let nearby): self?.update(roster.peer(nearby.id), nearby: nearby)
            case .lost(let id): if let peer = roster.peers[id] { self?.update(peer, nearby: nil) }
            case .ownID(let endpoint): admission.checkOwnKey(at: endpoint)
            }
        }
    }

    func handle(_ event: PeerEvent, of peer: Peer) {
        switch event {
        case .linkLost, .unanswered: discovery.reconfirm(peer.id)
        case .left: discovery.drop(peer.id)
        default: break
        }
    }

    func networkChanged() {
        for peer in roster.active.values where peer.nearby != nil { reviewRoutes(to: peer) }
    }

    private func update(_ peer: Peer, nearby: NearbyPeer?) {
        peer.nearby = nearby
        reviewRoutes(to: peer)
    }

    private func reviewRoutes(to peer: Peer) {
        peer.forcedEndpoints = peer.nearby.map(forcedEndpoints) ?? []
        let wanted = Set(peer.forcedEndpoints.compactMap(\.forcedInterface))
        guard wanted != forcedInterfaces[peer.id, default: []] else { return }
        forcedInterfaces[peer.id] = wanted.isEmpty ? nil : wanted
        listener.forcedInterfaces = Set(forcedInterfaces.values.joined())
    }

    private func forcedEndpoints(of nearby: NearbyPeer) -> [Endpoint] {
        nearby.endpoints.flatMap { endpoint -> [Endpoint] in
            // A link-local address names its interface already, and one of our own needs none.
            let address = endpoint.address
            guard !address.isLinkLocal, localPeer.interfaces.owner(of: endpoint) == nil else { return [] }
            let heardOn = nearby.interfaces[address, default: []].filter {
                localPeer.interfaces[$0]?.isLoopback == false
            }
            do {
                if let routed = try localPeer.network.outgoingInterface(toward: address),
                    heardOn.contains(routed)
                {
                    return []
                }
            } catch {
                localPeer.runtime.log(.debug, "\(address) will be dialled both ways: \(error)")
            }
            return heardOn.map(endpoint.through)
        }
    }
}

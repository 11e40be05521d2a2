import ControlProtocol
import Mesh
import Model

/// A peer as users are shown it.
extension Peer {
    func summary(at date: Timestamp) -> PeerSummary {
        var summary = PeerSummary()
        summary.id = id
        summary.name = name?.text ?? ""
        summary.state = !hasSession && showsAsConnecting ? .connecting : state
        summary.nearby = isNearby
        summary.trusted = standing == .trusted
        summary.blocked = standing == .blocked
        summary.roles = subject.member?.roles.map(\.text) ?? []
        summary.isMember = subject.member != nil
        summary.isRemoved = subject.isRemoved
        summary.groups = record.groups.map(\.text)
        summary.info = (isConnected ? profile?.info : advertisedInfo ?? profile?.info) ?? DiscoveryInfo()
        summary.addresses = listedAddresses
        summary.turnedAway = turnedAwaySummary
        let inUse = activeLink?.address
        switch isConnected ? inUse?.kind ?? bestLinkKind : nil {
        case .ip: summary.path = "direct"
        case .bluetooth: summary.path = "bluetooth"
        case .relay: summary.path = "relay"
        case nil: break
        }
        summary.via = inUse?.relays ?? []
        summary.rtt = isConnected ? roundTrip : nil
        summary.lastSeen = isPresent ? date : record.lastSeen
        summary.version = standing == .trusted ? record.release?.description : nil
        return summary
    }

    var turnedAwaySummary: ControlProtocol.TurnedAway? {
        guard let turnedAway else { return nil }
        return .init {
            $0.id = id
            $0.name = turnedAway.name.text
            $0.address = turnedAway.address
            $0.reason = turnedAway.reason.text
            $0.time = turnedAway.time
            $0.fix = wayIn
        }
    }

    private var wayIn: String {
        if policy.awaitsJoin { return "join the fleet here first; see `peerctl doctor`" }
        return policy.fleet == nil ? "sudo peerctl trust \(id)" : Advice.enrol
    }

    /// The peer as the sender of the request or stream `id`.
    func caller(id: String) -> Caller {
        Caller {
            $0.id = id
            $0.from = self.id
            $0.name = record.name?.text
            $0.trusted = standing == .trusted
        }
    }
}

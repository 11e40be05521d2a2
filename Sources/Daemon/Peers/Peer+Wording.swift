import ControlProtocol
import Linux
import Model

/// A peer as users are shown it.
extension Peer {
    var subject: EventHub.Subject { .init(id: id, isTrusted: isTrusted) }

    var summary: PeerSummary {
        var summary = PeerSummary(id: id)
        summary.name = name?.text ?? ""
        summary.state =
            !hasSession && outreach.showsAsConnecting ? .connecting : session.state
        summary.nearby = isNearby
        summary.trusted = isTrusted
        summary.blocked = record.isBlocked
        summary.groups = record.groups.map(\.text)
        summary.info = (isConnected ? profile?.info : advertisedInfo ?? profile?.info) ?? DiscoveryInfo()
        let inUse = driver.activeLink?.address
        let offered =
            (nearby?.endpoints ?? []).map(LinkAddress.ip) + (bluetooth.map { [.bluetooth($0)] } ?? [])
        summary.addresses = ((inUse.map { [$0] } ?? []) + offered).map(node.text).withoutRepeats
        if summary.addresses.isEmpty {
            summary.addresses = routes.prefix(1).map { node.text(.relay($0.path)) } + record.addresses
        }
        summary.turnedAway = turnedAway
        switch isConnected ? inUse?.kind ?? driver.bestKind : nil {
        case .ip: summary.path = "direct"
        case .bluetooth: summary.path = "bluetooth"
        case .relay: summary.path = "relay"
        case nil: break
        }
        summary.via = inUse?.relays ?? []

        summary.rtt = isConnected ? roundTrip : nil
        summary.lastSeen = isPresent ? SystemClock.timestamp : record.lastSeen
        return summary
    }

    var blockedRefusal: Refusal {
        Refusal(.declined, "\(label) is blocked here", fix: "see `peerctl unblock`")
    }
    var blockedError: PeerError { blockedRefusal.error }

    func explain(_ refusal: PeerError.Name) -> PeerError { Refusal(refusal, by: label).error }
}

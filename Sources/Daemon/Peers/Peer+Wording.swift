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

    var blockedError: PeerError { PeerError(.declined, "\(label) is blocked here; see `peerctl unblock`") }

    func explain(_ refusal: PeerError.Name) -> PeerError { PeerError(refusal: refusal, by: label) }
}

extension PeerError {
    /// Puts into words why a peer closed a link.
    init(refusal reason: Name, by label: String) {
        let trustUs = "run `sudo peerctl trust ID` there, with the ID that `peerctl id` prints here"
        switch reason {
        case .notTrusted: self.init(.notTrusted, "\(label) lets in only peers that it trusts; \(trustUs)")
        case .meshKeyRequired:
            self.init(
                .notTrusted,
                "\(label) lets in only holders of its mesh key; install that here, as the credential peerd.mesh-key or with MeshKeyFile=, or \(trustUs)"
            )
        case .wrongMeshKey:
            self.init(
                .notTrusted, "\(label) holds a different mesh key; give both machines the same key file")
        case .invitationRequired:
            self.init(.declined, "\(label) lets in only those it is asked about; use `peerctl invite`")
        case .declined: self.init(.declined, "\(label) declined the invitation")
        case .disconnected: self.init(.declined, "a user has disconnected this peer and \(label)")
        case .duplicateIdentity:
            self.init(
                reason,
                "\(label) is connected to another machine with our identity; run `sudo peerctl reset-identity`"
            )
        case .incompatibleVersion:
            self.init(
                reason, "\(label) has no protocol version in common with us; upgrade the older of the two")
        case .wrongService:
            self.init(.declined, "\(label) is in another mesh; give both machines the same Service=")
        default: self.init(.peerUnreachable, "\(label) closed the link (\(reason.text))")
        }
    }
}

import Model

/// Keeps a link to each address in `Peer=`.
final class ConfiguredPeers {
    private final class Entry {
        let dialer: AddressDialer
        /// Who answered there last. It may be ourselves, since one list may be given to a whole fleet.
        var id: PeerID?
        var wasTrusted = false

        init(_ dialer: AddressDialer) { (self.dialer, id) = (dialer, dialer.address.id) }
    }

    private let node: Node
    private let roster: Roster
    private let admission: Admission
    private let resolver: Resolver
    private var entries: [PeerAddress: Entry] = [:]

    init(node: Node, roster: Roster, admission: Admission, resolver: Resolver) {
        (self.node, self.roster, self.admission, self.resolver) = (node, roster, admission, resolver)
        roster.changeObservers.append { [unowned self] peer in
            for entry in entries.values where entry.id == peer.id {
                if peer.isTrusted, !entry.wasTrusted { entry.dialer.retry() }
                entry.wasTrusted = peer.isTrusted
                update(entry)
            }
        }
    }

    var findings: [Finding] {
        entries.values.compactMap { entry in
            guard isWanted(entry), let problem = entry.dialer.problem else { return nil }
            return .peerAddressFailed(entry.dialer.address, problem)
        }
    }

    var isDialling: Bool { entries.values.contains(where: isWanted) }

    func contains(_ id: PeerID) -> Bool { entries.values.contains { $0.id == id } }

    /// Call when the settings or the network have changed.
    func refresh() {
        let previous = entries
        entries = [:]
        for address in node.settings.peers where entries[address] == nil {
            let entry = previous[address] ?? makeEntry(address)
            entries[address] = entry
            update(entry)
        }
    }

    /// Forgets their back-off.
    func retry() { for entry in entries.values { entry.dialer.retry() } }

    private func makeEntry(_ address: PeerAddress) -> Entry {
        let intent = Intent(isPermanent: true)
        let entry = Entry(AddressDialer(address, intent: intent, node: node, resolver: resolver))
        entry.dialer.dialer.onGreeted = { [unowned self, unowned entry] greeted in
            entry.id = greeted.peer
            entry.dialer.problem = admission.admit(greeted)?.advice
            if entry.dialer.problem != nil { entry.dialer.dialer.plan.pause(until: node.now + .seconds(30)) }
            update(entry)
        }
        entry.dialer.onExhausted = { [unowned self, unowned entry] failure in
            guard case .refused(let reason)? = failure, let id = entry.dialer.dialer.lastProved else {
                return
            }
            entry.id = id
            if id != node.id { roster.peer(id).outreach.turnedAway(reason, isFinal: false) }
            entry.dialer.problem = Refusal(reason, by: "it").advice
            update(entry)
        }
        return entry
    }

    private func isWanted(_ entry: Entry) -> Bool {
        guard node.isAwake, entry.id != node.id else { return false }
        return entry.id.flatMap { roster.peers[$0] }.map {
            $0.driver.bestKind != .ip && !$0.outreach.isDismissed && !$0.record.isBlocked
        }
            ?? true
    }

    private func update(_ entry: Entry) {
        if !isWanted(entry) { entry.dialer.problem = nil }
        entry.dialer.want(isWanted(entry) ? .standing : nil)
    }
}

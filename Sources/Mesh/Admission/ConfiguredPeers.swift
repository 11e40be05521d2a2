import Links
import Model

/// Keeps a link to each address in `Peer=`.
package final class ConfiguredPeers: Service {
    private final class Entry {
        let dialer: AddressDialer
        /// Who answered there last. It may be ourselves, since one list may be given to a whole fleet.
        var id: PeerID?

        init(_ dialer: AddressDialer) {
            self.dialer = dialer
            id = dialer.address.id
        }
    }

    private let localPeer: LocalPeer
    private let roster: Roster
    private let admission: Admission
    private var entries: [PeerAddress: Entry] = [:]

    init(roster: Roster, admission: Admission) {
        self.roster = roster
        self.admission = admission
        localPeer = roster.localPeer
    }

    package var problems: [(address: PeerAddress, problem: AddressProblem)] {
        entries.values.filter(isWanted).compactMap { entry in
            entry.dialer.problem.map { (entry.dialer.address, $0) }
        }
    }

    package var isDialling: Bool { entries.values.contains(where: isWanted) }

    /// Forgets their back-off.
    package func retry() { for entry in entries.values { entry.dialer.retry() } }

    package func handle(_ event: PeerEvent, of peer: Peer) {
        for entry in entries.values where entry.id == peer.id {
            if case .trustChanged = event, peer.standing == .trusted { entry.dialer.retry() }
            if case .changed = event { update(entry) }
        }
    }

    func contains(_ id: PeerID) -> Bool { entries.values.contains { $0.id == id } }

    /// Call when the settings or the network have changed.
    func refresh() {
        let previous = entries
        entries = [:]
        for address in localPeer.runtime.settings.peers where entries[address] == nil {
            let entry = previous[address] ?? makeEntry(address)
            entries[address] = entry
            update(entry)
        }
    }

    private func makeEntry(_ address: PeerAddress) -> Entry {
        let dialer = AddressDialer(
            address, intent: Intent(isPermanent: true), localPeer: localPeer, queue: roster.dialQueue)
        dialer.onAuthenticated = { [weak self] in self?.admit($0, from: address) }
        dialer.onExhausted = { [weak self] in
            if case .link(.refused(let reason)) = $0 { self?.noteRefusal(reason, at: address) }
        }
        return Entry(dialer)
    }

    private func admit(_ link: AuthenticatedLink, from address: PeerAddress) {
        guard let entry = entries[address] else { return link.link.close(reason: .cancelled) }
        entry.id = link.peer
        entry.dialer.problem = admission.admit(link).map { .refused($0, link.label) }
        if entry.dialer.problem != nil { entry.dialer.pause(for: .seconds(30)) }
        update(entry)
    }

    private func noteRefusal(_ reason: PeerError.Name, at address: PeerAddress) {
        guard let entry = entries[address], let id = entry.dialer.lastProved else { return }
        entry.id = id
        if id != localPeer.id { roster.peer(id).noteRefusal(reason, isFinal: false) }
        entry.dialer.problem = .refused(.theirs(reason), nil)
        update(entry)
    }

    private func isWanted(_ entry: Entry) -> Bool {
        guard localPeer.isAwake, entry.id != localPeer.id else { return false }
        guard let peer = entry.id.flatMap({ roster.peers[$0] }) else { return true }
        return peer.bestLinkKind != .ip && !peer.isDismissed && peer.standing != .blocked
    }

    private func update(_ entry: Entry) {
        if !isWanted(entry) { entry.dialer.problem = nil }
        entry.dialer.want(isWanted(entry) ? .standing : nil)
    }
}

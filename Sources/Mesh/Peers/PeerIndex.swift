import Model

/// Narrows a search of the known peers to the few that could fit, however many there are.
struct PeerIndex {
    private enum Key: Hashable {
        /// A name or a pin, in lower case, or the shortest prefix of an ID.
        case word(String)
        case group(Label)
    }

    private var ids: [Key: Set<PeerID>] = [:]
    private var keys: [PeerID: [Key]] = [:]

    /// Includes every peer that `query` could mean.
    func fitting(_ query: String) -> Set<PeerID> {
        let folded = query.lowercased()
        return ids[.word(folded), default: []].union(ids[Self.prefix(folded), default: []])
    }

    func members(of group: Label) -> Set<PeerID> { ids[.group(group), default: []] }

    mutating func update(_ peer: Peer) {
        let names = [peer.record.name?.text, peer.advertisedName?.text].compactMap { $0 } + peer.record.pins
        let current =
            [Self.prefix(peer.id.description)] + names.map { .word($0.lowercased()) }
            + peer.record.groups.map(Key.group)
        guard current != keys[peer.id] else { return }
        remove(peer.id)
        keys[peer.id] = current
        for key in current { ids[key, default: []].insert(peer.id) }
    }

    mutating func remove(_ id: PeerID) {
        for key in keys.removeValue(forKey: id) ?? [] {
            ids[key]?.remove(id)
            if ids[key]?.isEmpty == true { ids[key] = nil }
        }
    }

    private static func prefix(_ text: String) -> Key { .word(String(text.prefix(PeerID.shortestPrefix))) }
}

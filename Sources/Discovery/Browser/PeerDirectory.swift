import Model

/// A resolved instance as one interface sees it.
struct Sighting: Equatable {
    let port: UInt16
    let text: [UInt8]
    let addresses: [IPAddress]
    /// It has said goodbye.
    let isLeaving: Bool
}

/// Merges the interfaces' sightings into one entry per peer, and reports the differences.
struct PeerDirectory {
    private struct Entry {
        /// The one whose port or text changed last is last, and speaks for all.
        var sightings: [(interface: Int, seen: Sighting)] = []
        var reported: NearbyPeer?
    }

    private var entries: [PeerID: Entry] = [:]
    private var touched: Set<PeerID> = []

    mutating func note(_ sighting: Sighting?, of id: PeerID, on interface: Int) {
        var sightings = entries[id]?.sightings ?? []
        let index = sightings.firstIndex { $0.interface == interface }
        let old = index.map { sightings.remove(at: $0).seen }
        if let sighting {
            let isNews = old?.port != sighting.port || old?.text != sighting.text
            sightings.insert((interface, sighting), at: isNews ? sightings.count : index ?? 0)
        }
        entries[id, default: Entry()].sightings = sightings
        touched.insert(id)
    }

    mutating func forget(interface: Int) {
        for (id, entry) in entries where entry.sightings.contains(where: { $0.interface == interface }) {
            note(nil, of: id, on: interface)
        }
    }

    mutating func takeEvents() -> [MulticastDNS.Action] {
        guard !touched.isEmpty else { return [] }
        defer { touched = [] }
        return touched.sorted().compactMap { event(for: $0) }
    }

    private mutating func event(for id: PeerID) -> MulticastDNS.Action? {
        guard let entry = entries[id] else { return nil }
        // Goodbyes take effect interface by interface. Only the last is news.
        if !entry.sightings.isEmpty, entry.sightings.allSatisfy(\.seen.isLeaving) { return nil }
        let peer = Self.peer(id, from: entry)
        entries[id] = entry.sightings.isEmpty ? nil : Entry(sightings: entry.sightings, reported: peer)
        guard peer != entry.reported else { return nil }
        return peer.map { entry.reported == nil ? .found($0) : .changed($0) } ?? .lost(id)
    }

    private static func peer(_ id: PeerID, from entry: Entry) -> NearbyPeer? {
        guard let newest = entry.sightings.last?.seen, newest.port != 0, let text = PeerText(newest.text)
        else {
            return nil
        }
        let endpoints = entry.sightings.flatMap { interface, seen in
            seen.addresses.map { Endpoint(address: $0, port: newest.port, scope: interface) }
        }
        var interfaces: [IPAddress: [Int]] = [:]
        for (interface, seen) in entry.sightings.sorted(by: { $0.interface < $1.interface }) {
            for address in seen.addresses { interfaces[address, default: []].append(interface) }
        }
        return NearbyPeer(
            id: id, name: text.name, version: text.version, run: text.run, info: text.info,
            endpoints: endpoints.bestFirst, interfaces: interfaces)
    }
}

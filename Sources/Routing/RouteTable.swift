import Model

/// What our neighbours have offered. Each route names its whole path, which is what rules out loops.
package struct RouteTable {
    /// A neighbour's further offers are ignored.
    package static let maxRoutesPerNeighbour = 1024

    /// By destination, and then by neighbour.
    private var routes: [PeerID: [PeerID: Route]] = [:]
    private var offered: [PeerID: Set<PeerID>] = [:]

    package init() {}

    /// An offer that is too long, or passes through `own` or any peer twice, counts as a withdrawal.
    package mutating func apply(_ update: RouteUpdate, from neighbour: PeerID, own: PeerID) {
        let destination = update.destination
        remove(destination, from: neighbour)
        guard case .offer(let offer) = update, offer.path.count < Route.maxHops,
            Set(offer.path + [neighbour, own]).count == offer.path.count + 2,
            offered[neighbour]?.count ?? 0 < Self.maxRoutesPerNeighbour
        else { return }
        offered[neighbour, default: []].insert(destination)
        routes[destination, default: [:]][neighbour] = Route(
            via: [neighbour] + offer.path.dropLast(), to: destination, name: offer.name, info: offer.info)
    }

    package mutating func forget(_ neighbour: PeerID) {
        for destination in destinations(through: neighbour) { remove(destination, from: neighbour) }
    }

    package func destinations(through neighbour: PeerID) -> Set<PeerID> { offered[neighbour] ?? [] }

    /// Shortest first, and in the same order each time.
    package func routes(to destination: PeerID, through isUsable: (PeerID) -> Bool) -> [Route] {
        (routes[destination] ?? [:]).filter { isUsable($0.key) }.values
            .sorted { ($0.path.count, $0.path[0]) < ($1.path.count, $1.path[0]) }
    }

    private mutating func remove(_ destination: PeerID, from neighbour: PeerID) {
        routes[destination]?[neighbour] = nil
        if routes[destination]?.isEmpty == true { routes[destination] = nil }
        offered[neighbour]?.remove(destination)
        if offered[neighbour]?.isEmpty == true { offered[neighbour] = nil }
    }
}

extension [Route] {
    /// The first that `neighbour` could use through us.
    package func best(for neighbour: PeerID) -> Route? {
        first { $0.path.count < Route.maxHops && !$0.path.contains(neighbour) }
    }
}

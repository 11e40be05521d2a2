import Model
import Routing
import Session

/// The same bytes as a neighbour's route updates, and as the header of a relayed link.
enum RoutesTarget: FuzzTarget {
    static let name = "routes"
    static var words: [[UInt8]] {
        (0...5).flatMap { [[1, 0, 32] + peer($0).bytes, [3, 0, 32] + peer($0).bytes] }
            + (String.awkward + ["="]).map(\.bytes)
    }

    private static let (own, neighbour) = (peer(0), peer(1))

    static func seeds() throws -> [[UInt8]] {
        let (name, info) = (try DisplayName("zoë"), DiscoveryInfo(salvaging: ["role=camera"]))
        let updates: [RouteUpdate] = [
            .offer(Route(to: peer(2), name: nil, info: DiscoveryInfo())),
            .offer(Route(via: [peer(2), peer(3)], to: peer(4), name: name, info: info)), .withdrawal(peer(2)),
        ]
        let requests = [[1, 0, 2], [3, 2, 4, 1, 0]].map { RelayRequest(path: $0.map(peer)).header }
        return updates.map(\.encoded) + [updates.flatMap(\.encoded)] + requests
    }

    static func run(_ input: [UInt8]) throws {
        var (reader, table) = (ByteReader(input[...]), RouteTable())
        while let update = next(from: &reader) {
            var again = ByteReader(update.encoded[...])
            check(try RouteUpdate.read(from: &again) == update && again.isAtEnd, "an update reads back")
            table.apply(update, from: neighbour, own: own)
            checkRoutes(after: update, in: table)
        }
        table.forget(neighbour)
        check(table.destinations(through: neighbour).isEmpty, "a neighbour's routes go with it")

        guard let request = RelayRequest(header: input, from: neighbour, to: own) else { return }
        check(
            RelayRequest(header: request.header, from: neighbour, to: own) == request, "a request reads back")
        check(request.hop(after: neighbour) == own, "a request leads from its sender to us")
        check(isShortAndLoopless(request.path), "a request is short and has no loop")
    }

    private static func next(from reader: inout ByteReader) -> RouteUpdate? {
        let unread = reader.rest.count
        do {
            let update = try RouteUpdate.read(from: &reader)
            check(update != nil || reader.rest.count == unread, "part of an update is left unread")
            return update
        } catch {
            checkPrintable(error.description)
            return nil
        }
    }

    private static func checkRoutes(after update: RouteUpdate, in table: RouteTable) {
        let routes = table.routes(to: update.destination) { _ in true }
        let isListed = table.destinations(through: neighbour).contains(update.destination)
        check(routes.count == (isListed ? 1 : 0), "a neighbour has one route to each peer that it lists")
        guard let route = routes.first else { return }
        guard case .offer(let offer) = update else { return check(false, "a withdrawal leaves no route") }
        check(route.path == [neighbour] + offer.path, "the last offer stands")
        check(isShortAndLoopless([own] + route.path), "a route is short and has no loop")
    }

    /// `path` has both its ends.
    private static func isShortAndLoopless(_ path: [PeerID]) -> Bool {
        path.count - 1 <= Route.maxHops && Set(path).count == path.count
    }

    private static func peer(_ number: UInt8) -> PeerID {
        PeerID(bytes: [UInt8](repeating: number, count: PeerID.byteCount))!
    }
}

import Model
import Routing
import Session
import Testing

private func id(_ number: Int) -> PeerID { PeerID(bytes: [UInt8](repeating: UInt8(number), count: 32))! }

private func route(_ path: [Int]) -> Route {
    Route(via: path.dropLast().map(id), to: id(path[path.count - 1]), name: nil, info: DiscoveryInfo())
}

struct RoutingTests {
    /// We are 0, and the neighbour is 1.
    @Test(arguments: [
        ([2], true), ([2, 3, 4], true), ([2, 3, 4, 5], false), ([0, 2], false), ([0], false),
        ([1, 2], false),
        ([2, 2], false),
    ])
    func anOfferCountsUnlessItIsTooLongOrLoops(path: [Int], counts: Bool) {
        var table = RouteTable()
        table.apply(.offer(route([9, path[path.count - 1]])), from: id(1), own: id(0))
        table.apply(.offer(route(path)), from: id(1), own: id(0))
        #expect(
            table.routes(to: route(path).destination) { _ in true } == (counts ? [route([1] + path)] : []))
    }

    @Test func aNeighbourFillsOnlyItsShare() {
        var table = RouteTable()
        for number in 0..<2000 {
            let peer = PeerID(
                bytes: [UInt8(number >> 8), UInt8(number & 255)] + [UInt8](repeating: 200, count: 30))!
            table.apply(.offer(Route(to: peer, name: nil, info: DiscoveryInfo())), from: id(1), own: id(0))
        }
        #expect(table.destinations(through: id(1)).count == RouteTable.maxRoutesPerNeighbour)
        table.forget(id(1))
        #expect(table.destinations(through: id(1)).isEmpty)
    }

    @Test func updatesAreReadBackOnlyOnceWhole() throws {
        let offer = Route(
            via: [id(1)], to: id(2), name: try DisplayName("zoë"), info: DiscoveryInfo(salvaging: ["a=b"]))
        for update in [RouteUpdate.offer(offer), .withdrawal(id(3))] {
            var (cut, whole) = (ByteReader(update.encoded.dropLast()), ByteReader(update.encoded[...]))
            #expect(try RouteUpdate.read(from: &cut) == nil && cut.rest.count == update.encoded.count - 1)
            #expect(try RouteUpdate.read(from: &whole) == update && whole.isAtEnd)
        }
        var nowhere = ByteReader([0, 4, 1, 0, 1, 7])
        #expect(throws: ProtocolViolation.self) { try RouteUpdate.read(from: &nowhere) }
    }

    /// We are 0, and it comes from 1.
    @Test(arguments: [
        ([1, 0, 2], true), ([3, 2, 4, 1, 0], true), ([1, 0], false), ([2, 0, 1], false), ([0, 1, 2], false),
        ([1, 0, 1], false), ([1, 2, 3], false), ([1, 0, 2, 3, 4, 5], false),
    ])
    func aRequestMustLeadFromItsSenderToUs(path: [Int], isValid: Bool) {
        let request = RelayRequest(path: path.map(id))
        #expect(RelayRequest(header: request.header, from: id(1), to: id(0)) == (isValid ? request : nil))
    }

    /// Twelve relays exchange updates in a random order while links are cut.
    @Test(arguments: 1...20 as ClosedRange<UInt64>)
    func routesSettleOnTheShortestPaths(seed: UInt64) {
        var random = SeededRandom(seed: seed)
        let nodes = 0..<12
        var links = Set((0..<20).map { _ in Set(nodes.shuffled(using: &random).prefix(2)) })
        var tables = nodes.map { _ in RouteTable() }
        var told: [[Int]: Route] = [:]
        func routes(_ from: Int, _ to: Int) -> [Route] {
            links.contains([from, to])
                ? [route([to])]
                : tables[from].routes(to: id(to)) { links.contains([from, Int($0.bytes[0])]) }
        }

        for _ in 0..<3 {
            var isQuiet = false
            for _ in 0..<20 where !isQuiet {
                isQuiet = true
                for from in nodes.shuffled(using: &random) {
                    for next in nodes where links.contains([from, next]) {
                        for to in nodes where routes(from, to).best(for: id(next)) != told[[from, next, to]] {
                            let best = routes(from, to).best(for: id(next))
                            (told[[from, next, to]], isQuiet) = (best, false)
                            tables[next].apply(
                                best.map(RouteUpdate.offer) ?? .withdrawal(id(to)), from: id(from),
                                own: id(next))
                        }
                    }
                }
            }
            #expect(isQuiet)
            for from in nodes {
                var distances = [from: 0]
                for hops in 1...Route.maxHops {
                    for to in nodes
                    where distances[to] == nil
                        && nodes.contains(where: { distances[$0] == hops - 1 && links.contains([$0, to]) })
                    {
                        distances[to] = hops
                    }
                }
                for to in nodes where to != from {
                    #expect(routes(from, to).first?.path.count == distances[to])
                }
            }
            links.subtract(
                links.sorted { $0.sorted().lexicographicallyPrecedes($1.sorted()) }.shuffled(using: &random)
                    .prefix(3))
        }
    }
}

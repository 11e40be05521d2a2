import ControlProtocol
import Model

/// The methods that list peers, wait for them and ping them.
final class PeerMethods: MethodGroup {
    let services: Services
    /// The calls of `peer.wait` that wait for a number of peers.
    private var counts: [ObjectIdentifier: (call: Call, count: Int)] = [:]

    init(_ services: Services) { self.services = services }

    func register(with router: Router) {
        router.on(.peerList, list)
        router.on(.peerWait, wait)
        router.on(.peerPing, ping)
        roster.changeObservers.append { [self] peer in if peer.isConnected { checkCounts() } }
    }

    private func list(_ call: Call) throws {
        let match: DiscoveryInfo = try call.params.optional("match") ?? DiscoveryInfo()
        let peers = roster.listed(includingAway: try call.params.optional("all") ?? false).map(\.summary)
        call.reply(["peers": peers.filter { $0.info.contains(all: match.pairs) }])
    }

    private func wait(_ call: Call) throws {
        let timeout: Duration? = try call.params.optional("timeout")
        switch (
            try call.params.optional("peer", as: String.self), try call.params.optional("count", as: Int.self)
        ) {
        case (let query?, nil):
            let search = lookup.find(query, need: .arrival, timeout: timeout) { result in
                call.finish(with: result.map { ["peers": [$0.summary]] }.mapError(\.error))
            }
            call.atEnd(search.cancel)
        case (nil, let count?):
            counts[ObjectIdentifier(call)] = (call, count)
            call.atEnd { [self, key = ObjectIdentifier(call)] in counts[key] = nil }
            call.expire(at: timeout.map { node.now + $0 }, on: node.loop) { [roster] in
                PeerError(.timeout, "timed out with \(roster.connected.count) of \(count) peers connected")
            }
            checkCounts()
        default: throw PeerError.invalid("give either \"peer\" or \"count\"")
        }
    }

    private func checkCounts() {
        guard !counts.isEmpty else { return }
        let connected = roster.active.values.count(where: \.isConnected)
        for (call, count) in counts.values where connected >= count {
            call.reply(["peers": roster.connected.map(\.summary)])
        }
    }

    private func ping(_ call: Call) throws {
        let timeout: Duration = try call.params.optional("timeout") ?? .seconds(5)
        let deadline = node.now + timeout
        lookup.connect(try call.params.required("peer"), for: call, timeout: timeout) { [node] peer in
            call.expire(at: deadline, on: node.loop) {
                PeerError(.timeout, "\(peer.label) did not answer in time")
            }
            peer.ping { roundTrip in
                let summary = peer.summary
                call.reply([
                    "peer": peer.id, "name": summary.name, "rtt": roundTrip, "path": summary.path,
                    "via": summary.via, "address": summary.addresses.first,
                ])
            }
        }
    }
}

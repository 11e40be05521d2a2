import ControlProtocol
import Mesh
import Model

/// The methods that list peers, wait for them and ping them.
final class PeerMethods: MethodGroup, Service {
    let context: MethodContext
    private let announcer: PeerAnnouncer
    /// The calls of `peer.wait` that wait for a number of peers, by the order in which they came.
    private var counts: [Int: (call: Call<PeersReply>, count: Int)] = [:]
    private var lastCountNumber = 0

    init(_ context: MethodContext, announcer: PeerAnnouncer) {
        self.context = context
        self.announcer = announcer
    }

    func register(with router: Router) {
        router.on(Methods.peerList) { [self] parameters, call in
            let peers =
                roster.listed(includingAway: parameters.includesAway).map(summary)
                + (parameters.includesAway ? unmetMembers : [])
            call.reply { $0.peers = peers.filter { $0.info.contains(all: parameters.match.pairs) } }
        }
        router.on(Methods.peerWait, wait)
        router.on(Methods.peerPing, ping)
    }

    /// The fleet's members that the roster does not have.
    private var unmetMembers: [PeerSummary] {
        let members = roster.policy.fleet?.members.filter {
            roster.peers[$0.key] == nil && $0.key != mesh.localPeer.id
        }
        return (members ?? [:]).map { id, member in
            PeerSummary {
                $0.id = id
                $0.name = member.name.text
                $0.trusted = true
                $0.isMember = true
                $0.roles = member.roles.map(\.text)
            }
        }.sorted { ($0.name, $0.id) < ($1.name, $1.id) }
    }

    var snapshot: [Event] { announcer.snapshot }

    func handle(_ event: PeerEvent, of peer: Peer) {
        if case .changed = event, peer.isConnected { checkCounts() }
    }

    func describe(in status: inout DaemonStatus) {
        status.peers.nearby = roster.active.values.count(where: \.isNearby)
        status.peers.connected = roster.active.values.count(where: \.isConnected)
    }

    func measure(in metrics: inout Metrics) {
        let listed = roster.listed(includingAway: false)
        let peers = listed.map(summary)
        metrics.add(
            "peers", "Listed peers, by the state of their session",
            SessionState.allCases.map { state in
                (["state": state.rawValue], peers.count { $0.state == state })
            })
        metrics.add("peers_nearby", "Peers that discovery hears", peers.count(where: \.nearby))
        func sample(_ value: any CustomStringConvertible, of peer: Peer) -> Metrics.Sample {
            (["peer": peer.id.description, "name": peer.name?.text ?? ""], value)
        }
        metrics.add(
            "peer_rtt_seconds", "The last round trip to each connected peer",
            listed.filter(\.isConnected).compactMap { peer in
                peer.roundTrip.map { sample($0.inSeconds, of: peer) }
            })
        metrics.add(
            "peer_loss_ratio", "The share of recent packets to each directly connected peer that were lost",
            listed.compactMap { peer in peer.loss.map { sample($0, of: peer) } })
        metrics.add(
            "peer_links_lost_total", "Links to each listed peer that ended with no goodbye",
            listed.map { sample($0.drops.total, of: $0) })
    }

    private func wait(_ parameters: WaitParameters, _ call: Call<PeersReply>) throws {
        switch (parameters.peer, parameters.count) {
        case (let query?, nil):
            find(query, need: .arrival, timeout: parameters.timeout, for: call) { [self] in
                call.reply(reply(about: [$0]))
            }
        case (nil, let count?):
            guard connectedCount < count else { return call.reply(reply(about: roster.connected)) }
            lastCountNumber += 1
            counts[lastCountNumber] = (call, count)
            call.atEnd { [self, number = lastCountNumber] in counts[number] = nil }
            call.expire(at: parameters.timeout.map { runtime.now + $0 }, on: runtime.loop) { [roster] in
                PeerError(.timeout, "timed out with \(roster.connected.count) of \(count) peers connected")
            }
        default: throw PeerError.invalid("give either \"peer\" or \"count\"")
        }
    }

    private func checkCounts() {
        guard !counts.isEmpty else { return }
        let connected = connectedCount
        for (_, waiter) in counts.filter({ connected >= $1.count }).sorted(by: { $0.key < $1.key }) {
            waiter.call.reply(reply(about: roster.connected))
        }
    }

    private var connectedCount: Int { roster.active.values.count(where: \.isConnected) }

    private func ping(_ parameters: PingParameters, _ call: Call<PingReply>) {
        let timeout = parameters.timeout ?? .seconds(5)
        let deadline = runtime.now + timeout
        find(parameters.peer, need: .connection, timeout: timeout, allowsOwnID: true, for: call) {
            [self] peer in
            call.expire(at: deadline, on: runtime.loop) {
                PeerError(.timeout, "\(peer.label) did not answer in time")
            }
            peer.measureRoundTrip { [self] roundTrip in
                let summary = summary(of: peer)
                call.reply {
                    $0.peer = peer.id
                    $0.name = summary.name
                    $0.rtt = roundTrip
                    $0.loss = peer.loss
                    $0.path = summary.path
                    $0.via = summary.via
                    $0.address = summary.addresses.first
                }
            }
        }
    }
}

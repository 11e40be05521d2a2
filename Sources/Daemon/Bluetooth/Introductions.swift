import Model
import Session
import Systemd

/// Dials devices, one at a time, to learn the ID, name and info that their advertisements have no room for.
final class Introductions {
    private struct Stranger {
        let beacon: Beacon
        var due: Instant
        var attempts = 0
    }

    private static let interval = Duration.seconds(1)

    /// TLS has shown whose device it is.
    var onProved: ((Peer, BluetoothEndpoint, Beacon) -> Void)?

    private let node: Node
    private let roster: Roster
    private let admission: Admission
    private var strangers: [BluetoothEndpoint: Stranger] = [:]
    private var greeting: Greeting?
    private var nextStart = Instant.zero
    private lazy var timer = Timer(on: node.loop) { [unowned self] in advance() }

    init(node: Node, roster: Roster, admission: Admission) {
        (self.node, self.roster, self.admission) = (node, roster, admission)
    }

    func want(_ devices: [BluetoothEndpoint: Beacon]) {
        let previous = strangers
        strangers = [:]
        for (endpoint, beacon) in devices {
            let fresh = Stranger(beacon: beacon, due: node.now)
            strangers[endpoint] = previous[endpoint].flatMap { $0.beacon == beacon ? $0 : nil } ?? fresh
        }
        if strangers.isEmpty, greeting?.hasGreeted == false { greeting = nil }
        schedule()
    }

    private func schedule() {
        timer.fire(at: greeting == nil ? strangers.values.map(\.due).min().map { max($0, nextStart) } : nil)
    }

    private func advance() {
        defer { schedule() }
        guard let (endpoint, stranger) = strangers.min(by: { $0.value.due < $1.value.due }) else { return }
        do {
            greeting = try Greeting(dialling: .bluetooth(endpoint), expecting: nil, node: node) {
                [unowned self] result in
                let id = greeting.take()?.peer
                holdBack(endpoint)
                finished(result, with: id, at: endpoint, beacon: stranger.beacon)
                schedule()
            }
            greeting?.onGreet = { Intent(isOptional: true) }
        } catch {
            holdBack(endpoint)
            finished(.failure(LinkFailure(error)), with: nil, at: endpoint, beacon: stranger.beacon)
        }
    }

    /// The other side moves a session to the newest link, so one that has begun meanwhile needs this one.
    private func isWelcome(_ peer: Peer) -> Bool {
        peer.outreach.isWorthDialling || peer.outreach.isWanted || peer.hasSession
    }

    /// From 2 s, doubling to about 4 minutes.
    private func holdBack(_ endpoint: BluetoothEndpoint) {
        nextStart = node.now + Self.interval
        guard let attempts = strangers[endpoint]?.attempts else { return }
        strangers[endpoint]?.attempts += 1
        strangers[endpoint]?.due = node.now + .seconds(2 << min(attempts, 7)) * Double.random(in: 1...1.25)
    }

    private func finished(
        _ result: Result<GreetedLink, LinkFailure>, with id: PeerID?, at endpoint: BluetoothEndpoint,
        beacon: Beacon
    ) {
        let peer = id.flatMap { Beacon.shortID(of: $0) == beacon.shortID ? roster.peer($0) : nil }
        if let peer, strangers[endpoint] != nil { onProved?(peer, endpoint, beacon) }
        switch result {
        case .success(let greeted):
            peer?.introduction = greeted.hello.profile
            guard let peer, isWelcome(peer) else { return greeted.link.close(reason: .cancelled) }
            admission.admit(greeted)
        case .failure(let failure):
            node.log(.debug, "cannot meet the Bluetooth device \(endpoint): \(failure)")
            if case .refused(let reason) = failure { peer?.outreach.turnedAway(reason, isFinal: false) }
        }
    }
}

import Links
import Model
import Runtime
import Session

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

    private let runtime: Runtime
    private let roster: Roster
    private let admission: Admission
    private var strangers: [BluetoothEndpoint: Stranger] = [:]
    private var handshake: Handshake?
    private var nextStart = Instant.zero
    private lazy var timer = Timer(on: runtime.loop) { [weak self] in self?.advance() }

    init(roster: Roster, admission: Admission) {
        self.roster = roster
        self.admission = admission
        runtime = roster.localPeer.runtime
    }

    func want(_ devices: [BluetoothEndpoint: Beacon]) {
        let previous = strangers
        strangers = [:]
        for (endpoint, beacon) in devices {
            let fresh = Stranger(beacon: beacon, due: runtime.now)
            strangers[endpoint] = previous[endpoint].flatMap { $0.beacon == beacon ? $0 : nil } ?? fresh
        }
        if strangers.isEmpty, handshake?.hasSentHello == false { handshake = nil }
        schedule()
    }

    private func schedule() {
        timer.fire(at: handshake == nil ? strangers.values.map(\.due).min().map { max($0, nextStart) } : nil)
    }

    private func advance() {
        defer { schedule() }
        guard let (endpoint, stranger) = strangers.min(by: { $0.value.due < $1.value.due }) else { return }
        do {
            handshake = try Handshake(dialling: .bluetooth(endpoint), expecting: nil, from: roster.localPeer)
            {
                [weak self] result in
                guard let self else { return }
                let id = handshake.take()?.peer
                holdBack(endpoint)
                finished(result, with: id, at: endpoint, beacon: stranger.beacon)
                schedule()
            }
            handshake?.chooseIntent = { Intent(isOptional: true) }
        } catch {
            holdBack(endpoint)
            finished(.failure(LinkFailure(error)), with: nil, at: endpoint, beacon: stranger.beacon)
        }
    }

    /// The other side moves a session to the newest link, so one that has begun meanwhile needs this one.
    private func isWelcome(_ peer: Peer) -> Bool {
        peer.isWorthDialling || peer.isWanted || peer.hasSession
    }

    /// From 2 s, doubling to about 4 minutes.
    private func holdBack(_ endpoint: BluetoothEndpoint) {
        nextStart = runtime.now + Self.interval
        guard let attempts = strangers[endpoint]?.attempts else { return }
        strangers[endpoint]?.attempts += 1
        strangers[endpoint]?.due =
            runtime.now + .seconds(2 << min(attempts, 7)) * (1 + runtime.loop.jitter() / 4)
    }

    private func finished(
        _ result: Result<AuthenticatedLink, LinkFailure>, with id: PeerID?, at endpoint: BluetoothEndpoint,
        beacon: Beacon
    ) {
        let peer = id.flatMap { Beacon.shortID(of: $0) == beacon.shortID ? roster.peer($0) : nil }
        if let peer, strangers[endpoint] != nil { onProved?(peer, endpoint, beacon) }
        switch result {
        case .success(let link):
            peer?.introduction = link.hello.profile
            guard let peer, isWelcome(peer) else { return link.link.close(reason: .cancelled) }
            admission.admit(link)
        case .failure(let failure):
            runtime.log(.debug, "cannot meet the Bluetooth device \(endpoint): \(failure)")
            if case .refused(let reason) = failure { peer?.noteRefusal(reason, isFinal: false) }
        }
    }
}

import Links
import Model
import Runtime

/// Works out which peers the devices that are heard may be. Only TLS shows which they are.
final class BluetoothPeers: Service {
    private struct Claim {
        let endpoint: BluetoothEndpoint
        let beacon: Beacon
        let since: Instant
    }

    /// When several devices claim one ID, each gets this long to lead to a link.
    private static let turn = Duration.seconds(10)

    private let runtime: Runtime
    private let roster: Roster
    private let bluetooth: BluetoothService
    private let introductions: Introductions
    private var heard: [[UInt8]: [BluetoothEndpoint: Beacon]] = [:]
    private var claims: [PeerID: Claim] = [:]
    private lazy var task = CoalescedTask(loop: runtime.loop) { [weak self] in self?.review() }
    private lazy var timer = Timer(on: runtime.loop) { [weak self] in self?.review() }

    init(roster: Roster, bluetooth: BluetoothService, admission: Admission) {
        self.roster = roster
        self.bluetooth = bluetooth
        runtime = roster.localPeer.runtime
        introductions = Introductions(roster: roster, admission: admission)
        introductions.onProved = { [weak self, runtime] peer, endpoint, beacon in
            self?.assign(Claim(endpoint: endpoint, beacon: beacon, since: runtime.now), to: peer)
        }
        bluetooth.onDevices = { [weak self] in self?.update($0) }
        bluetooth.isAnswering = { [weak self] in
            self?.peers(fitting: $0.shortID).contains(where: \.isConnected) == true
        }
    }

    func handle(_ event: PeerEvent, of peer: Peer) {
        switch event {
        case .changed where !heard.isEmpty && heard[Beacon.shortID(of: peer.id)] != nil: task.schedule()
        case .left: runtime.loop.afterThisEvent { [bluetooth] in bluetooth.drop(peer.id) }
        default: break
        }
    }

    private func update(_ devices: [BluetoothEndpoint: Beacon]) {
        heard = [:]
        for (endpoint, beacon) in devices where beacon.shortID != Beacon.shortID(of: roster.localPeer.id) {
            heard[beacon.shortID, default: [:]][endpoint] = beacon
        }
        review()
    }

    private func peers(fitting shortID: [UInt8]) -> [Peer] {
        roster.index.fitting(Base32.encode(shortID)).filter { Beacon.shortID(of: $0) == shortID }
            .compactMap { roster.peers[$0] }
    }

    private func review() {
        for id in claims.keys where heard[Beacon.shortID(of: id)] == nil {
            claims[id] = nil
            roster.peers[id]?.bluetooth = nil
            roster.peers[id]?.introduction = nil
        }
        var strangers: [BluetoothEndpoint: Beacon] = [:]
        for (shortID, devices) in heard {
            let known = peers(fitting: shortID)
            for peer in known { choose(among: devices, for: peer) }
            if known.allSatisfy(needsIntroduction) { strangers.merge(devices) { first, _ in first } }
        }
        introductions.want(strangers)
    }

    /// `Match=` needs a peer's info, for which an advertisement has no room.
    private func needsIntroduction(_ peer: Peer) -> Bool {
        !runtime.settings.match.isEmpty && runtime.settings.autoConnect != .no && peer.advertisedInfo == nil
            && !peer.hasSession && peer.standing != .blocked
            && !peer.isDismissed && peer.refusal == nil
    }

    private func choose(among devices: [BluetoothEndpoint: Beacon], for peer: Peer) {
        var candidates = devices
        if let claim = claims[peer.id], devices[claim.endpoint] == claim.beacon, peer.bluetooth != nil {
            guard devices.count > 1, peer.isDialling else { return }
            timer.fire(noLaterThan: runtime.now + Self.turn)
            guard runtime.now - claim.since >= Self.turn else { return }
            candidates[claim.endpoint] = nil
        }
        guard let (endpoint, beacon) = runtime.loop.randomElement(of: candidates) else { return }
        assign(Claim(endpoint: endpoint, beacon: beacon, since: runtime.now), to: peer)
    }

    private func assign(_ claim: Claim, to peer: Peer) {
        if let old = claims.updateValue(claim, forKey: peer.id), old.beacon.run != claim.beacon.run {
            peer.introduction = nil
            peer.forgetBackOff()
        }
        peer.bluetooth = claim.endpoint
    }
}

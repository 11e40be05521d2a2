import Model
import Systemd

/// Works out which peers the devices that are heard may be. Only TLS shows which they are.
final class Sightings {
    private struct Claim {
        let endpoint: BluetoothEndpoint
        let beacon: Beacon
        let since: Instant
    }

    /// When several devices claim one ID, each gets this long to lead to a link.
    private static let turn = Duration.seconds(10)

    private let node: Node
    private let roster: Roster
    private let introductions: Introductions
    private var heard: [[UInt8]: [BluetoothEndpoint: Beacon]] = [:]
    private var claims: [PeerID: Claim] = [:]
    private lazy var task = CoalescedTask(loop: node.loop) { [unowned self] in review() }
    private lazy var timer = Timer(on: node.loop) { [unowned self] in review() }

    init(node: Node, roster: Roster, admission: Admission) {
        (self.node, self.roster) = (node, roster)
        introductions = Introductions(node: node, roster: roster, admission: admission)
        introductions.onProved = { [unowned self] peer, endpoint, beacon in
            assign(Claim(endpoint: endpoint, beacon: beacon, since: node.now), to: peer)
        }
        roster.changeObservers.append { [unowned self] peer in
            if !heard.isEmpty, heard[Beacon.shortID(of: peer.id)] != nil { task.schedule() }
        }
    }

    func update(_ devices: [Scanner.Device]) {
        heard = [:]
        for device in devices where device.beacon.shortID != Beacon.shortID(of: node.id) {
            if let endpoint = device.endpoint {
                heard[device.beacon.shortID, default: [:]][endpoint] = device.beacon
            }
        }
        review()
    }

    func peers(fitting shortID: [UInt8]) -> [Peer] {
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
        !node.settings.match.isEmpty && node.settings.autoConnect != .no && peer.advertisedInfo == nil
            && !peer.hasSession && !peer.record.isBlocked
            && !peer.outreach.isDismissed && peer.outreach.refusal == nil
    }

    private func choose(among devices: [BluetoothEndpoint: Beacon], for peer: Peer) {
        var candidates = devices
        if let claim = claims[peer.id], devices[claim.endpoint] == claim.beacon, peer.bluetooth != nil {
            guard devices.count > 1, peer.outreach.isDialling else { return }
            timer.fire(noLaterThan: node.now + Self.turn)
            guard node.now - claim.since >= Self.turn else { return }
            candidates[claim.endpoint] = nil
        }
        guard let (endpoint, beacon) = candidates.randomElement() else { return }
        assign(Claim(endpoint: endpoint, beacon: beacon, since: node.now), to: peer)
    }

    private func assign(_ claim: Claim, to peer: Peer) {
        if let old = claims.updateValue(claim, forKey: peer.id), old.beacon.run != claim.beacon.run {
            peer.introduction = nil
            peer.outreach.dialer.plan.reset()
        }
        peer.bluetooth = claim.endpoint
    }
}

import Linux
import Model
import Store
import Systemd

/// Looks for trouble that shows only as a state, such as a peer that is seen but never reached.
/// What lasts becomes a warning; `doctor` is told everything at once.
final class Checkup {
    /// Longer than it takes a dead peer to stop being nearby, so that it is not taken for a blocked one.
    private static let lasting = Duration.seconds(10)
    private static let probeTime = Duration.milliseconds(2500)

    /// A check may wait on a disk that hangs.
    private static let extraCheckTime = Duration.seconds(2)

    /// Other services' checks, which `diagnose` runs first. Each raises or clears its own warning in
    /// `node.health`, and then calls its argument once.
    var extraChecks: [(@escaping () -> Void) -> Void] = []

    private let node: Node
    private let roster: Roster
    private let discovery: DiscoveryService
    private let configured: ConfiguredPeers
    private let bluetooth: BluetoothService
    private let datagrams: DatagramService
    /// Since the warning `diskFull` began.
    private var leastRoom: DiskRoom?
    private var suspects: [Finding.Key: Instant] = [:]
    private lazy var timer = Timer(on: node.loop) { [unowned self] in review() }

    init(
        node: Node, roster: Roster, discovery: DiscoveryService, configured: ConfiguredPeers,
        bluetooth: BluetoothService, datagrams: DatagramService
    ) {
        self.datagrams = datagrams
        self.bluetooth = bluetooth
        (self.node, self.roster, self.discovery, self.configured) = (node, roster, discovery, configured)
        roster.changeObservers.append { [unowned self] _ in schedule() }
    }

    /// Something has changed. An idle, healthy daemon runs no checks.
    func schedule() { timer.fire(noLaterThan: node.now + .seconds(1)) }

    /// Reports all that is wrong, once the extra checks have ended or run out of time.
    func diagnose(for call: Call, completion: @escaping ([Finding]) -> Void) {
        let timer = Timer(on: node.loop) { [self] in probeNetwork(for: call, completion: completion) }
        var unfinished = extraChecks.count
        timer.fire(after: unfinished == 0 ? .zero : Self.extraCheckTime)
        call.atEnd { timer.fire(at: nil) }
        for check in extraChecks {
            check { [weak timer] in
                unfinished -= 1
                if unfinished == 0, timer?.deadline != nil { timer?.fire(after: .zero) }
            }
        }
    }

    /// If anything looks wrong, first asks the network again and gives it time to answer.
    private func probeNetwork(for call: Call, completion: @escaping ([Finding]) -> Void) {
        let unreached = roster.active.values.filter { $0.nearby != nil && $0.outreach.isDialling }
        guard !unreached.isEmpty || configured.isDialling || !diagnosis.isEmpty else { return completion([]) }
        for peer in unreached { peer.outreach.retry() }
        configured.retry()
        probeMTUs()
        discovery.refresh()
        let timer = Timer(on: node.loop) { [self] in completion(diagnosis) }
        timer.fire(after: Self.probeTime)
        call.atEnd { timer.fire(at: nil) }
    }

    private func probeMTUs() { roster.active.values.forEach(datagrams.probeMTU) }

    private var diagnosis: [Finding] {
        let found = symptoms + hints
        let warnings = node.health.findings.filter { suspects[$0.key] == nil }
        var seen: Set<Finding.Key> = []
        return (found + warnings).filter { seen.insert($0.key).inserted }
    }

    private func review() {
        let (found, now, previous) = (node.isAwake ? symptoms : [], node.now, suspects)
        suspects = Dictionary(found.map { ($0.key, previous[$0.key] ?? now) }) { first, _ in first }
        for key in previous.keys where suspects[key] == nil {
            node.health.clear(key.kind, about: key.subject)
        }
        for finding in found where now - (suspects[finding.key] ?? now) >= Self.lasting {
            node.health.raise(finding)
        }
        reviewDisk()
        if suspects.keys.contains(where: { $0.kind == .mtuBlackHole }) { probeMTUs() }
        // `Peer=` entries fail, and disks empty, without a word to us.
        let isWatching = !suspects.isEmpty || configured.isDialling || node.health.has(.diskFull)
        if isWatching {
            timer.fire(after: .seconds(suspects.values.contains { now - $0 < Self.lasting } ? 1 : 5))
        }
    }

    private var outward: [NetworkInterface] {
        node.interfaces.all.filter { !$0.isLoopback && !$0.addresses.isEmpty }
    }

    private func reviewDisk() {
        if node.health.has(.diskFull), let room {
            let least = leastRoom.flatMap { $0.free < room.free ? $0 : nil } ?? room
            leastRoom = least
            guard room.hasRecovered(from: least) else { return }
        }
        leastRoom = nil
        node.health.clear(.diskFull)
    }

    private var room: DiskRoom? { DiskRoom(at: node.settings.stateDirectory ?? "") }

    private var symptoms: [Finding] {
        var findings = configured.findings
        if let finding = bluetooth.finding { findings.append(finding) }
        if outward.isEmpty, !bluetooth.isWorking, !roster.active.values.contains(where: \.isConnected) {
            findings.append(.noInterface(isFiltered: !node.settings.interfaces.isEmpty))
        }
        for interface in outward {
            if let error = discovery.sendFailure(on: interface.index) {
                findings.append(.multicastUnsent(on: interface.name, error))
            }
        }
        for peer in roster.active.values {
            if let interface = unheardInterface(of: peer) {
                findings.append(.multicastUnheard(on: interface, from: peer))
            }
            if !peer.session.hasLinks, peer.outreach.isDialling, let finding = Finding(unreached: peer) {
                findings.append(finding)
            }
            if let finding = blackHole(toward: peer) { findings.append(finding) }
        }
        return findings
    }

    /// Worth telling someone who asks, but no fault in itself.
    private var hints: [Finding] {
        let hasRoom = room?.isFull != true
        var findings: [Finding] = hasRoom ? [] : [.diskFull(directory: node.settings.stateDirectory ?? "")]
        for peer in roster.active.values
        where peer.nearby != nil && !peer.isConnected && !peer.record.isBlocked {
            guard let reason = peer.outreach.refusal, Finding(refusal: reason, by: peer) == nil else {
                continue
            }
            if reason != .disconnected { findings.append(.refused(peer, reason)) }
        }
        // A blocked peer that is heard shows that discovery works.
        if !outward.isEmpty, !roster.active.values.contains(where: { $0.isPresent || $0.isSeen }) {
            let isHeard = outward.contains {
                discovery.lastHeard(on: $0.index).map { node.now - $0 < .seconds(300) } == true
            }
            findings.append(.noPeers(settings: node.settings, hearsOthers: isHeard))
        }
        return findings
    }

    /// Nil once the interface's own MTU is low enough.
    private func blackHole(toward peer: Peer) -> Finding? {
        guard let link = peer.driver.activeLink?.link, let address = link.remote.endpoint?.address,
            case let path = node.pathMTUs[address], let limit = path.provenLimit, let lost = path.lost,
            let interface = link.interface.flatMap({ node.interfaces[$0] }), interface.mtu ?? .max > limit
        else { return nil }
        return .mtuBlackHole(peer, on: interface, lost: lost, limit: limit)
    }

    /// Where a connected peer's advertisements ought to arrive, if they do not.
    private func unheardInterface(of peer: Peer) -> String? {
        guard node.settings.browses, peer.nearby == nil, peer.profile?.isAdvertising == true,
            let link = peer.driver.activeLink?.link,
            let interface = link.local.flatMap(node.interfaces.owner),
            interface.canMulticast, let remote = link.remote.endpoint, interface.isOnLink(remote.address)
        else { return nil }
        return interface.name
    }
}

import Links
import Linux
import Mesh
import Model
import Runtime
import Settings
import Store

/// Looks for trouble that shows only as a state, such as a peer that is seen but never reached.
/// What lasts becomes a warning; `doctor` is told everything at once.
final class Checkup: Service {
    /// Longer than it takes a dead peer to stop being nearby, so that it is not taken for a blocked one.
    private static let lasting = Duration.seconds(10)
    private static let dropsOfUnstableLink = 4
    private static let probeTime = Duration.milliseconds(2500)

    private let localPeer: LocalPeer
    private let runtime: Runtime
    private let roster: Roster
    private let discovery: MulticastDiscovery
    private let configured: ConfiguredPeers
    private let bluetooth: BluetoothService
    private let datagrams: Datagrams
    private let storage: Storage
    private var suspects: [Finding.Key: Instant] = [:]
    private lazy var timer = Timer(on: runtime.loop) { [weak self] in self?.review() }

    init(mesh: Mesh, storage: Storage) {
        self.storage = storage
        localPeer = mesh.localPeer
        runtime = localPeer.runtime
        roster = mesh.roster
        discovery = mesh.discovery
        configured = mesh.configuredPeers
        bluetooth = mesh.bluetooth
        datagrams = mesh.datagrams
        runtime.health.observe { [weak self] event in
            if case .cleared = event { return }
            self?.schedule()
        }
    }

    func handle(_ event: PeerEvent, of peer: Peer) { if case .changed = event { schedule() } }

    /// If anything looks wrong, this asks the network again. It returns how long to wait
    /// before the `diagnosis`.
    func probeNetwork() -> Duration {
        let unreached = roster.active.values.filter { $0.nearby != nil && $0.isDialling }
        guard !unreached.isEmpty || configured.isDialling || !diagnosis.isEmpty else { return .zero }
        for peer in unreached { peer.retryDialling() }
        configured.retry()
        probeMTUs()
        discovery.refresh()
        return Self.probeTime
    }

    /// Something has changed. An idle, healthy daemon runs no checks.
    private func schedule() { timer.fire(noLaterThan: runtime.now + .seconds(1)) }

    private func probeMTUs() { roster.active.values.forEach(datagrams.probeMTU) }

    var diagnosis: [Finding] {
        let found = symptoms + hints
        let warnings = runtime.health.findings.filter { suspects[$0.key] == nil }
        return (found + warnings).withoutRepeatedKeys
    }

    private func review() {
        let found = localPeer.isAwake ? symptoms : []
        let now = runtime.now
        let previous = suspects
        suspects = Dictionary(found.map { ($0.key, previous[$0.key] ?? now) }) { first, _ in first }
        for key in previous.keys where suspects[key] == nil {
            runtime.health.clear(key.kind, about: key.subject)
        }
        for finding in found where now - (suspects[finding.key] ?? now) >= Self.lasting {
            runtime.health.raise(finding)
        }
        storage.reviewRoom()
        if suspects.keys.contains(where: { $0.kind == .mtuBlackHole }) { probeMTUs() }
        // `Peer=` entries fail, and disks empty, without a word to us.
        let isWatching = !suspects.isEmpty || configured.isDialling || runtime.health.has(.diskFull)
        if isWatching {
            timer.fire(after: .seconds(suspects.values.contains { now - $0 < Self.lasting } ? 1 : 5))
        }
    }

    private var outward: [NetworkInterface] {
        localPeer.interfaces.all.filter { !$0.isLoopback && !$0.addresses.isEmpty }
    }

    private var room: DiskRoom? { DiskRoom(at: runtime.settings.stateDirectory ?? "") }

    private var symptoms: [Finding] {
        var findings = configured.problems.map(Finding.peerAddressFailed)
        if let finding = bluetooth.trouble?.finding { findings.append(finding) }
        if outward.isEmpty, !bluetooth.isWorking, !roster.active.values.contains(where: \.isConnected) {
            findings.append(.noInterface(isFiltered: !runtime.settings.interfaces.isEmpty))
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
            if !peer.hasLinks, peer.isDialling,
                let finding = Finding(unreached: peer, interfaces: localPeer.interfaces)
            {
                findings.append(finding)
            }
            if let finding = blackHole(toward: peer) { findings.append(finding) }
        }
        return findings
    }

    /// Worth telling someone who asks, but no fault in itself.
    private var hints: [Finding] {
        let hasRoom = room?.isFull != true
        var findings: [Finding] =
            hasRoom ? [] : [Finding(.diskFull(directory: runtime.settings.stateDirectory ?? ""))]
        findings += refusals
        for peer in roster.active.values where peer.standing != .blocked {
            let count = peer.drops.recentCount(now: runtime.now)
            if count >= Self.dropsOfUnstableLink, let cause = peer.drops.lastCause {
                findings.append(.unstableLink(to: peer, drops: count, cause: cause))
            }
        }
        // Many kernels lack the standard one, and that is no fault.
        if let (name, cause) = localPeer.congestionFailure, name == runtime.settings.congestionControl,
            name != Settings.standardCongestionControl
        {
            findings.append(.congestionControl(name, cause: cause))
        }
        // A blocked peer that is heard shows that discovery works.
        if !outward.isEmpty, !roster.active.values.contains(where: { $0.isPresent || $0.isSeen }) {
            let isHeard = outward.contains {
                discovery.lastHeard(on: $0.index).map { runtime.now - $0 < .seconds(300) } == true
            }
            findings.append(.noPeers(settings: runtime.settings, hearsOthers: isHeard))
        }
        return findings
    }

    /// One for each reason that peers have given for turning us away.
    private var refusals: [Finding] {
        // Those that show a fault have a warning of their own, and a disconnection is a user's doing.
        let explained: [PeerError.Name] = [
            .duplicateIdentity, .incompatibleVersion, .wrongMeshKey, .disconnected,
        ]
        let policy = roster.policy
        var peersByReason: [PeerError.Name: [Peer]] = [:]
        for peer in roster.active.values.sortedByName()
        where peer.nearby != nil && !peer.isConnected && peer.standing != .blocked {
            guard let reason = peer.refusal, !explained.contains(reason) else { continue }
            // Between a fleet and a machine that has yet to join it, a lack of trust is as it should be.
            let needsToken = policy.awaitsJoin || (policy.fleet != nil && peer.standing == .guest)
            if needsToken, reason == .notTrusted || reason == .meshKeyRequired { continue }
            peersByReason[reason, default: []].append(peer)
        }
        return peersByReason.sorted { $0.key.text < $1.key.text }.map {
            Finding.refused(by: $0.value, $0.key)
        }
    }

    /// Nil once the interface's own MTU is low enough.
    private func blackHole(toward peer: Peer) -> Finding? {
        guard let link = peer.activeLink?.link, let address = link.remote.endpoint?.address,
            case let path = localPeer.pathMTUs[address], let limit = path.provenLimit, let lost = path.lost,
            let interface = link.interface.flatMap({ localPeer.interfaces[$0] }),
            interface.mtu ?? .max > limit
        else { return nil }
        return .mtuBlackHole(peer, on: interface, lost: lost, limit: limit)
    }

    /// Where a connected peer's advertisements ought to arrive, if they do not.
    private func unheardInterface(of peer: Peer) -> String? {
        guard runtime.settings.browses, peer.nearby == nil, peer.profile?.isAdvertising == true,
            let link = peer.activeLink?.link,
            let interface = link.local.flatMap(localPeer.interfaces.owner),
            interface.canMulticast, let remote = link.remote.endpoint, interface.isOnLink(remote.address)
        else { return nil }
        return interface.name
    }
}

extension [Finding] {
    var withoutRepeatedKeys: [Finding] {
        var seen: Set<Finding.Key> = []
        return filter { seen.insert($0.key).inserted }
    }
}

import Discovery
import Linux
import Model
import Runtime

/// Gives mDNS its sockets and its timer.
package final class MulticastDiscovery {
    package enum Sighting {
        case nearby(NearbyPeer)
        case lost(PeerID)
        /// Something advertises our own ID there.
        case ownID(at: Endpoint)
    }

    package var onSighting: ((Sighting) -> Void)?

    private let localPeer: LocalPeer
    private let runtime: Runtime
    private var mdns: MulticastDNS
    private var memberships: [MulticastPath: any MulticastMembership] = [:]
    private var advertisement: Advertisement?
    private var isBrowsing = false
    private var sendFailures: [MulticastPath: SystemError] = [:]
    private lazy var timer = Timer(on: runtime.loop) { [weak self] in
        if let self { perform(mdns.timerFired(now: runtime.now)) }
    }
    private lazy var retry = Timer(on: runtime.loop) { [weak self] in self?.interfacesChanged() }

    package init(localPeer: LocalPeer) {
        self.localPeer = localPeer
        runtime = localPeer.runtime
        mdns = Self.makeMDNS(for: localPeer)
    }

    package func interfacesChanged() {
        let interfaces = localPeer.interfaces.forDiscovery
        let previous = memberships
        memberships = [:]
        for interface in interfaces {
            var failures: [IPAddress.Family: SystemError] = [:]
            for path in MulticastPath.all(on: interface) {
                do throws(SystemError) {
                    let membership = if let kept = previous[path] { kept } else { try join(path) }
                    try membership.chooseSource(on: interface)
                    memberships[path] = membership
                } catch {
                    failures[path.family] = error
                }
            }
            guard let failure = failures[.v4] ?? failures[.v6] else {
                runtime.health.clear(.discoveryFailed, about: interface.name)
                continue
            }
            let isPartial = failures.count < MulticastPath.all(on: interface).count
            runtime.health.report(
                .discoveryFailed(
                    interface: interface.name, only: isPartial ? failures.keys.first : nil, failure),
                lifetime: .seconds(10))
            retry.fire(after: .seconds(5))
        }
        sendFailures = sendFailures.filter { memberships[$0.key] != nil }
        let usable = interfaces.filter { interface in
            memberships.keys.contains { $0.interface == interface.index }
        }
        perform(mdns.setInterfaces(usable, now: runtime.now))
    }

    /// Advertises and browses as the settings say, or does neither while we are not awake.
    package func update() {
        let settings = runtime.settings
        let wanted =
            localPeer.isAwake && settings.advertises
            ? Advertisement(
                id: localPeer.id, name: settings.name, port: localPeer.port, run: localPeer.run,
                info: settings.info) : nil
        if wanted != advertisement {
            advertisement = wanted
            perform(mdns.advertise(wanted, now: runtime.now))
        }
        if isBrowsing != (localPeer.isAwake && settings.browses) {
            isBrowsing.toggle()
            perform(mdns.browse(isBrowsing, now: runtime.now))
        }
    }

    /// The peer may be gone, so it stops being nearby unless it answers soon.
    package func reconfirm(_ id: PeerID) { perform(mdns.reconfirm(id, now: runtime.now)) }

    package func drop(_ id: PeerID) { perform(mdns.drop(id, now: runtime.now)) }

    /// Starts again under our new ID. Call it only while it neither advertises nor browses.
    package func identityChanged() { mdns = Self.makeMDNS(for: localPeer) }

    package func scan(_ service: ServiceType) -> (results: () -> [ServiceInstance], stop: () -> Void) {
        let mdns = mdns
        perform(mdns.startScan(service: service, now: runtime.now))
        return (
            { mdns.scanResults(service: service) },
            { [self] in perform(mdns.stopScan(service: service, now: runtime.now)) }
        )
    }

    /// Announces and asks afresh.
    package func refresh() { perform(mdns.refresh(now: runtime.now)) }

    package func lastHeard(on interface: Int) -> Instant? { mdns.lastHeard(on: interface) }

    /// Why nothing at all can be multicast there, if that is so.
    package func sendFailure(on interface: Int) -> SystemError? {
        let paths = memberships.keys.filter { $0.interface == interface }
        return paths.allSatisfy { sendFailures[$0] != nil } ? paths.first.flatMap { sendFailures[$0] } : nil
    }

    private static func makeMDNS(for localPeer: LocalPeer) -> MulticastDNS {
        let runtime = localPeer.runtime
        return MulticastDNS(
            service: runtime.settings.service, ownID: localPeer.id, seed: runtime.loop.randomBits())
    }

    private func join(_ path: MulticastPath) throws(SystemError) -> any MulticastMembership {
        try localPeer.network.join(path) { [weak self] packet, source in
            if let self { perform(mdns.receive(packet, from: source, on: path, now: runtime.now)) }
        }
    }

    private func perform(_ actions: [MulticastDNS.Action]) {
        for action in actions {
            switch action {
            case .multicast(let packet, let path): send(packet, to: nil, on: path)
            case .unicast(let packet, let endpoint, let path): send(packet, to: endpoint, on: path)
            case .found(let peer), .changed(let peer): report(.nearby(peer))
            case .lost(let id): report(.lost(id))
            case .twinSeen(let endpoint): report(.ownID(at: endpoint))
            }
        }
        timer.fire(noLaterThan: mdns.deadline)
    }

    private func report(_ sighting: Sighting) {
        runtime.loop.afterThisEvent { [self] in onSighting?(sighting) }
    }

    /// A packet that cannot be sent is no worse than one that is lost, and mDNS repeats itself.
    private func send(_ packet: [UInt8], to endpoint: Endpoint?, on path: MulticastPath) {
        do {
            try memberships[path]?.send(packet, to: endpoint)
            if endpoint == nil { sendFailures[path] = nil }
        } catch {
            if endpoint == nil, sendFailures.updateValue(error, forKey: path) == nil {
                runtime.health.suggestCheckup()
            }
            runtime.log(.debug, "mDNS on interface \(path.interface): \(error)")
        }
    }
}

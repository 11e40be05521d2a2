import Model

/// An mDNS responder and DNS-SD browser (RFC 6762, 6763) with no I/O and no clock. The caller carries
/// out the returned actions in order, and calls `timerFired` at `deadline`.
package final class MulticastDNS {
    package enum Action: Equatable, Sendable {
        case multicast([UInt8], on: MulticastPath)
        /// A reply to an ordinary DNS resolver.
        case unicast([UInt8], to: Endpoint, on: MulticastPath)
        case found(NearbyPeer)
        case changed(NearbyPeer)
        case lost(PeerID)
        /// Someone advertises our own ID with another `_r`: maybe a clone. At most once in 30 s.
        case twinSeen(Endpoint)
    }

    package private(set) var deadline: Instant?

    private let type: DNSName
    private let ownID: PeerID
    private var random: SeededRandom
    private var stations: [Station] = []
    private var ownAddresses: Set<IPAddress> = []
    private var advertisement: Advertisement?
    private var isBrowsing = false
    private var scanCounts: [ServiceType: Int] = [:]
    private var directory = PeerDirectory()
    private var twinWatch: TwinWatch

    package init(service: ServiceType, ownID: PeerID, seed: UInt64) {
        type = DNSName(service: service)
        self.ownID = ownID
        random = SeededRandom(seed: seed)
        twinWatch = TwinWatch(instance: type.child(ownID.description))
    }

    /// The interfaces to use, all up. Nothing is sent on a path that is gone.
    package func setInterfaces(_ interfaces: [NetworkInterface], now: Instant) -> [Action] {
        var unclaimed = Dictionary(uniqueKeysWithValues: stations.map { ($0.interface.index, $0) })
        var indexes: Set<Int> = []
        stations = interfaces.filter {
            !MulticastPath.all(on: $0).isEmpty && indexes.insert($0.index).inserted
        }
        .map { interface in
            let station = unclaimed.removeValue(forKey: interface.index) ?? Station(interface: interface)
            station.update(interface, now: now)
            return station
        }
        for index in unclaimed.keys { directory.forget(interface: index) }
        ownAddresses = Set(interfaces.flatMap(\.addresses).map(\.ip))
        return applySettings(now: now)
    }

    /// Nil sends goodbyes at once. A change is announced.
    package func advertise(_ advertisement: Advertisement?, now: Instant) -> [Action] {
        self.advertisement = advertisement
        if let advertisement { twinWatch.ownRun = advertisement.run }
        return applySettings(now: now)
    }

    /// Turning it off loses every peer.
    package func browse(_ isOn: Bool, now: Instant) -> [Action] {
        isBrowsing = isOn
        if !isOn { for station in stations { directory.forget(interface: station.interface.index) } }
        return applySettings(now: now)
    }

    package func receive(_ packet: [UInt8], from: Endpoint, on path: MulticastPath, now: Instant) -> [Action]
    {
        guard let station = station(path.interface), station.paths.contains(path) else { return [] }
        let source = Endpoint(address: from.address, port: from.port, scope: path.interface)
        if !station.interface.isLoopback, !ownAddresses.contains(source.address) { station.lastHeard = now }
        // On a crowded link these are most of the packets, and few of them concern us.
        if DNSMessage.continuesQuery(packet), !station.awaitsKnownAnswers(from: source.address, on: path) {
            return []
        }
        // RFC 6762 §18.3, §18.11.
        guard let message = DNSMessage(packet: packet),
            message.flags.isDisjoint(with: [.opcode, .responseCode])
        else { return [] }
        let moment = moment(now)
        switch (isResponse: message.flags.contains(.response), isFromMDNSPort: source.port == DNSMessage.port)
        {
        case (isResponse: true, isFromMDNSPort: true):
            let records = message.records.filter { $0.recordClass == RecordClass.internet }
            station.hear(response: records, on: path, ownAddresses: ownAddresses, at: moment)
            let twin = twinWatch.twin(in: records, from: source, on: station.interface, now: now)
            return run([station], at: moment) + (twin.map { [.twinSeen($0)] } ?? [])
        case (isResponse: true, isFromMDNSPort: false):
            return []  // RFC 6762 §6.
        case (isResponse: false, isFromMDNSPort: true):
            station.hear(query: message, from: source.address, on: path, at: moment)
            return run([station], at: moment)
        case (isResponse: false, isFromMDNSPort: false):
            return station.legacyReply(to: message, from: source, on: path, now: now)
        }
    }

    /// Asks whether the peer is still there, and loses it within 10 s if it is silent (RFC 6762 §10.4).
    /// Calling again meanwhile changes nothing.
    package func reconfirm(_ id: PeerID, now: Instant) -> [Action] {
        let name = type.child(id.description)
        for station in stations { station.peers?.cache.reconfirm(name, firstAt: now, now: now) }
        return run(stations, at: moment(now))
    }

    /// Loses the peer now. Its next announcement finds it again.
    package func drop(_ id: PeerID, now: Instant) -> [Action] {
        let name = type.child(id.description)
        for station in stations { station.peers?.cache.remove(name) }
        return run(stations, at: moment(now))
    }

    /// After waking from sleep: reconfirms every peer, and announces and queries afresh.
    package func refresh(now: Instant) -> [Action] {
        for station in stations { station.refresh(now: now) }
        return run(stations, at: moment(now))
    }

    package func timerFired(now: Instant) -> [Action] {
        run(stations.filter { $0.deadline.map { $0 <= now } ?? false }, at: moment(now))
    }

    /// Browses `service` over both `_tcp` and `_udp`, until `stopScan` has been called as often.
    package func startScan(service: ServiceType, now: Instant) -> [Action] {
        scanCounts[service, default: 0] += 1
        for station in stations {
            for browser in station.scans[service] ?? [] { browser.restartQueries(now: now) }
        }
        return applySettings(now: now)
    }

    /// The instances whose SRV record is known, sorted by type and name.
    package func scanResults(service: ServiceType) -> [ServiceInstance] {
        ServiceInstance.merged(from: stations.flatMap { $0.scans[service] ?? [] }.map(\.cache))
    }

    package func stopScan(service: ServiceType, now: Instant) -> [Action] {
        scanCounts[service] = scanCounts[service].flatMap { $0 > 1 ? $0 - 1 : nil }
        return applySettings(now: now)
    }

    /// When a packet from another machine last arrived on this interface.
    package func lastHeard(on interface: Int) -> Instant? { station(interface)?.lastHeard }

    private func station(_ index: Int) -> Station? { stations.first { $0.interface.index == index } }

    private func moment(_ now: Instant) -> Moment {
        Moment(now: now, jitter: .random(in: 0..<1, using: &random))
    }

    /// Makes every station advertise, browse and scan as we have been told to.
    private func applySettings(now: Instant) -> [Action] {
        var goodbyes: [Action] = []
        for station in stations {
            let interface = station.interface
            goodbyes += station.publish(
                advertisement.map { OwnRecords($0, type: type, interface: interface) }, now: now)
            station.peers =
                isBrowsing
                ? station.peers ?? Browser(type: type, interface: interface, ownID: ownID, now: now) : nil
            station.scans = station.scans.filter { scanCounts[$0.key] != nil }
            for service in scanCounts.keys where station.scans[service] == nil {
                station.scans[service] = ["_tcp", "_udp"].map {
                    Browser(
                        type: DNSName(service: service, transport: $0), interface: interface, ownID: nil,
                        now: now)
                }
            }
        }
        return goodbyes + run(stations, at: moment(now))
    }

    private func run(_ changed: [Station], at moment: Moment) -> [Action] {
        let packets = changed.flatMap { $0.actionsDue(at: moment, directory: &directory) }
        deadline = stations.lazy.compactMap(\.deadline).min()
        return packets + directory.takeEvents()
    }
}

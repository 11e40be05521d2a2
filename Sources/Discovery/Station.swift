import Model

/// Everything that we run on one interface: a responder for each path, and the browsers.
final class Station {
    typealias Action = MulticastDNS.Action

    private(set) var interface: NetworkInterface
    private(set) var paths: [MulticastPath]
    /// As of the last `actionsDue`.
    private(set) var deadline: Instant?
    var lastHeard: Instant?
    var peers: Browser?
    var scans: [ServiceType: [Browser]] = [:]
    private var responders: [MulticastPath: Responder] = [:]
    private var packets = Packets()

    init(interface: NetworkInterface) {
        self.interface = interface
        paths = MulticastPath.all(on: interface)
    }

    private var browsers: [Browser] { (peers.map { [$0] } ?? []) + scans.values.joined() }

    /// A new address may mean a new network, and a lost one that we have left the old (RFC 6762 §8, §10.3).
    func update(_ new: NetworkInterface, now: Instant) {
        let (before, after) = (Set(interface.addresses), Set(new.addresses))
        interface = new
        packets = Packets(mtu: new.mtu)
        guard before != after else { return }
        paths = MulticastPath.all(on: new)
        responders = responders.filter { paths.contains($0.key) }
        for path in paths { responders[path]?.announce(now: now) }
        for browser in browsers {
            browser.setPaths(paths, now: now)
            if before.isSubset(of: after) {
                browser.restartQueries(now: now)
            } else {
                browser.reconfirmAll(now: now)
            }
        }
    }

    /// Returns the goodbyes for whatever is withdrawn.
    func publish(_ records: OwnRecords?, now: Instant) -> [Action] {
        paths.flatMap { path in
            let goodbyes = responders[path]?.records.goodbyes(before: records) ?? []
            if let records {
                responders[path, default: Responder(records: records, now: now)].update(records, now: now)
            } else {
                responders[path] = nil
            }
            return packets.response(goodbyes).map { Action.multicast($0, on: path) }
        }
    }

    func refresh(now: Instant) {
        for path in paths { responders[path]?.announce(now: now) }
        for browser in browsers { browser.reconfirmAll(now: now) }
    }

    func hear(response: [DNSRecord], on path: MulticastPath, ownAddresses: Set<IPAddress>, at moment: Moment)
    {
        responders[path]?.hear(response: response, ownAddresses: ownAddresses, at: moment)
        for browser in browsers { browser.cache.learn(response, at: moment) }
    }

    func hear(query: DNSMessage, from source: IPAddress, on path: MulticastPath, at moment: Moment) {
        responders[path]?.hear(query: query, from: source, at: moment)
        for browser in browsers { browser.hear(query: query, from: source, on: path, at: moment) }
    }

    func awaitsKnownAnswers(from source: IPAddress, on path: MulticastPath) -> Bool {
        responders[path]?.isHoldingQuery(from: source) == true
            || browsers.contains { $0.isOverhearing(source, on: path) }
    }

    /// Only for a source on the link, so that a forged one cannot aim our reply elsewhere.
    func legacyReply(to query: DNSMessage, from source: Endpoint, on path: MulticastPath, now: Instant)
        -> [Action]
    {
        guard source.port != 0, source.address.namesAHost(onLoopback: interface.isLoopback),
            interface.isLoopback || interface.isOnLink(source.address),
            let reply = responders[path]?.legacyReply(to: query, in: packets, now: now)
        else { return [] }
        return [.unicast(reply, to: source, on: path)]
    }

    /// Sends what is due and tells `directory` what has changed. Must follow every other change.
    func actionsDue(at moment: Moment, directory: inout PeerDirectory) -> [Action] {
        var actions: [Action] = []
        deadline = nil
        for path in paths {
            actions +=
                responders[path]?.packetsDue(in: packets, now: moment.now).map { .multicast($0, on: path) }
                ?? []
            deadline = .earliest(deadline, responders[path]?.deadline)
        }
        for browser in browsers {
            actions += browser.queriesDue(in: packets, isAdvertising: !responders.isEmpty, at: moment)
            deadline = .earliest(deadline, browser.deadline)
            for (name, sighting) in browser.cache.takeChanges() where browser === peers {
                if let id = PeerID(name.firstLabel) { directory.note(sighting, of: id, on: interface.index) }
            }
        }
        return actions
    }
}

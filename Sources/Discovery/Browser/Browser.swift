import Model

/// Browses one service type on one interface. Its families share a cache, but each has its own queries.
final class Browser {
    let cache: InstanceCache
    /// Our own instance, which is never cached.
    private let ownInstance: DNSName?
    private var schedules: [(path: MulticastPath, queries: QuerySchedule)] = []

    /// With `ownID` it keeps only other peers; without, every instance.
    init(type: DNSName, interface: NetworkInterface, ownID: PeerID?, now: Instant) {
        let ownInstance = ownID.map { type.child($0.description) }
        self.ownInstance = ownInstance
        cache = InstanceCache(type: type, interface: interface, needsText: ownID != nil) { name in
            ownInstance == nil || name != ownInstance && PeerID(name.firstLabel) != nil
        }
        setPaths(MulticastPath.all(on: interface), now: now)
    }

    var deadline: Instant? { .earliest(cache.deadline, schedules.lazy.map(\.queries.next).min()) }

    private var question: DNSQuestion { DNSQuestion(name: cache.type, type: .ptr) }

    func setPaths(_ paths: [MulticastPath], now: Instant) {
        schedules = paths.map { path in schedules.first { $0.path == path } ?? (path, QuerySchedule(now: now))
        }
    }

    func restartQueries(now: Instant) {
        for index in schedules.indices { schedules[index].queries.restart(now: now) }
    }

    /// Most will answer the browse, so their own questions can wait.
    func reconfirmAll(now: Instant) {
        // Sorted so that a seed repeats a run exactly.
        for name in cache.instances.keys.sorted(by: { $0.wire.lexicographicallyPrecedes($1.wire) }) {
            cache.reconfirm(name, firstAt: now + .milliseconds(1500), now: now)
        }
        restartQueries(now: now)
    }

    func hear(query: DNSMessage, from source: IPAddress, on path: MulticastPath, at moment: Moment) {
        if query.answers.isEmpty, !query.flags.contains(.truncated) {
            cache.overhear(query.questions, at: moment)
        }
        guard let index = schedules.firstIndex(where: { $0.path == path }) else { return }
        schedules[index].queries.overhear(query, from: source, asking: question, at: moment) { record in
            guard case .pointer(let name) = record.content else { return true }
            return name == ownInstance || cache.instances[name]?.isSettled == true
        }
    }

    func isOverhearing(_ source: IPAddress, on path: MulticastPath) -> Bool {
        schedules.contains { $0.path == path && $0.queries.standIn == source }
    }

    /// While `isAdvertising`, our own instance is a known answer. Otherwise no query may give its name away.
    func queriesDue(in packets: Packets, isAdvertising: Bool, at moment: Moment) -> [MulticastDNS.Action] {
        guard let deadline, deadline <= moment.now else { return [] }
        let questions = packets.query(cache.questionsDue(at: moment))
        var actions: [MulticastDNS.Action] = []
        for index in schedules.indices {
            var due = questions
            if schedules[index].queries.next <= moment.now {
                schedules[index].queries.markAsked(at: moment)
                let known = knownAnswers(own: isAdvertising ? ownInstance : nil, now: moment.now)
                due += packets.query([question], knownAnswers: known)
            }
            actions += due.map { .multicast($0, on: schedules[index].path) }
        }
        return actions
    }

    private func knownAnswers(own: DNSName?, now: Instant) -> [DNSRecord] {
        let pointer = { (name: DNSName, ttl: UInt32) in
            DNSRecord(name: self.cache.type, content: .pointer(name), ttlSeconds: ttl)
        }
        let others = cache.instances.values.filter(\.isSettled)
            // Sorted so that a seed repeats a run exactly.
            .sorted { $0.name.wire.lexicographicallyPrecedes($1.name.wire) }
            .compactMap { instance in
                instance.pointer?.knownAnswerTTL(now: now).map { pointer(instance.name, $0) }
            }
        return (own.map { [pointer($0, OwnRecords.otherTTLSeconds)] } ?? []) + others
    }
}

import Model

/// The instances of one service type on one interface.
final class InstanceCache {
    /// Instances that arrive while there are fewer than this are never evicted.
    static let protectedCount = 1536
    /// Later ones share this many places, and the oldest makes way. So a flood neither pushes out
    /// the peers that we had nor shuts out new ones.
    static let overflowCount = 512
    /// Bounds the work that one address record causes. Further SRV records for the host are ignored.
    static let maxInstancesPerHost = 128

    let type: DNSName
    let interface: Int
    private(set) var instances: [DNSName: CachedInstance] = [:]
    private let isOnLoopback: Bool
    private let needsText: Bool
    private let isWanted: (DNSName) -> Bool
    private var byHost: [DNSName: [CachedInstance]] = [:]
    private var overflow = Queue<CachedInstance>()
    private var timers = InstanceTimers()
    private var changes: [(name: DNSName, sighting: Sighting?)] = []

    /// Unless `needsText`, a TXT record that never comes counts as an empty one (RFC 6763 §6.1).
    init(type: DNSName, interface: NetworkInterface, needsText: Bool, isWanted: @escaping (DNSName) -> Bool) {
        self.type = type
        self.interface = interface.index
        isOnLoopback = interface.isLoopback
        self.needsText = needsText
        self.isWanted = isWanted
    }

    var deadline: Instant? { timers.first?.due }

    /// The instances whose sighting has changed since the last call, in order.
    func takeChanges() -> [(name: DNSName, sighting: Sighting?)] {
        defer { changes = [] }
        return changes
    }

    func learn(_ response: [DNSRecord], at moment: Moment) {
        var touched: [CachedInstance] = []
        lazy var bestPriorities = Self.bestPriorities(in: response)
        for record in response {
            if case .service(let priority, _, _, _) = record.content, priority > 0, record.ttlSeconds > 0,
                priority != bestPriorities[record.name]
            {
                continue
            }
            guard let instance = instance(describedBy: record, now: moment.now) else { continue }
            instance.learn(record, at: moment)
            index(instance, under: instance.service?.value.host)
            if touched.last !== instance { touched.append(instance) }
        }
        // Addresses come second: they may stand before the SRV record that names their host.
        var hosts: [DNSName] = []
        var addresses: [DNSName: [DNSRecord]] = [:]
        for record in response {
            guard case .address(let address) = record.content, byHost[record.name] != nil,
                address.namesAHost(onLoopback: isOnLoopback)
            else { continue }
            if addresses[record.name] == nil { hosts.append(record.name) }
            addresses[record.name, default: []].append(record)
        }
        for host in hosts {
            let records = Array(addresses[host, default: []].prefix(2 * CachedInstance.maxAddresses))
            for instance in byHost[host] ?? [] {
                instance.learn(addresses: records, at: moment)
                if touched.last !== instance { touched.append(instance) }
            }
        }
        for instance in touched where instances[instance.name] === instance { review(instance, at: moment) }
    }

    /// `questions` were multicast by someone with no known answers.
    func overhear(_ questions: [DNSQuestion], at moment: Moment) {
        let subjects = questions.compactMap { $0.type == .srv ? instances[$0.name] : nil }
        lazy var asked = Set(questions)
        for instance in subjects where instance.overhear(asked, at: moment) {
            timers.set(instance.deadline, for: instance)
        }
    }

    func reconfirm(_ name: DNSName, firstAt first: Instant, now: Instant) {
        guard let instance = instances[name] else { return }
        instance.reconfirm(firstAt: first, now: now)
        timers.set(instance.deadline, for: instance)
    }

    /// Expires what is due, and returns the questions to send.
    func questionsDue(at moment: Moment) -> [DNSQuestion] {
        var questions: [DNSQuestion] = []
        var seen: Set<DNSQuestion> = []
        while let (due, instance) = timers.first, due <= moment.now {
            guard review(instance, at: moment) else { continue }
            questions += instance.takeQuestions(at: moment).filter { seen.insert($0).inserted }
            timers.set(instance.deadline, for: instance)
        }
        return questions
    }

    func remove(_ name: DNSName) {
        guard let instance = instances.removeValue(forKey: name) else { return }
        index(instance, under: nil)
        timers.set(nil, for: instance)
        if instance.reported != nil { changes.append((name, nil)) }
    }

    /// Of an instance's SRV records, the lowest number is to be used (RFC 6763 §5).
    private static func bestPriorities(in response: [DNSRecord]) -> [DNSName: UInt16] {
        response.reduce(into: [:]) { best, record in
            guard case .service(let priority, _, _, _) = record.content, record.ttlSeconds > 0 else { return }
            best[record.name] = min(priority, best[record.name] ?? .max)
        }
    }

    private func instance(describedBy record: DNSRecord, now: Instant) -> CachedInstance? {
        var name = record.name
        switch record.content {
        case .pointer(let target) where name == type: name = target
        case .service, .text: break
        default: return nil
        }
        guard name.isChild(of: type) else { return nil }
        let known = instances[name]
        if case .service(_, _, _, let host) = record.content, known?.indexedHost != host,
            byHost[host, default: []].count >= Self.maxInstancesPerHost, host.firstLabel != name.firstLabel
        {
            return nil
        }
        if let known { return known }
        guard record.ttlSeconds > 0, isWanted(name) else { return nil }
        let instance = CachedInstance(name: name, now: now)
        if instances.count < Self.protectedCount { overflow = Queue() } else { overflow.append(instance) }
        if overflow.count > Self.overflowCount, let oldest = overflow.popFirst(),
            instances[oldest.name] === oldest
        {
            remove(oldest.name)
        }
        instances[name] = instance
        return instance
    }

    /// False if the instance is gone.
    @discardableResult
    private func review(_ instance: CachedInstance, at moment: Moment) -> Bool {
        guard instance.review(needsText: needsText, at: moment) else {
            remove(instance.name)
            return false
        }
        index(instance, under: instance.service?.value.host)
        timers.set(instance.deadline, for: instance)
        if case let sighting = instance.sighting, sighting != instance.reported {
            instance.reported = sighting
            changes.append((instance.name, sighting))
        }
        return true
    }

    private func index(_ instance: CachedInstance, under host: DNSName?) {
        guard host != instance.indexedHost else { return }
        if let old = instance.indexedHost {
            byHost[old]?.removeAll { $0 === instance }
            if byHost[old]?.isEmpty == true { byHost[old] = nil }
        }
        if let host { byHost[host, default: []].append(instance) }
        instance.indexedHost = host
    }
}

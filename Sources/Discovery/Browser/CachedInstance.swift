import Model

/// What one interface knows of one service instance.
final class CachedInstance {
    struct Service: Equatable {
        let host: DNSName
        let port: UInt16
    }

    /// Further addresses are ignored.
    static let maxAddresses = 16
    /// About three times the largest that a peer sends. A larger TXT record is ignored.
    static let maxTextBytes = 4096

    let name: DNSName
    private(set) var pointer: Lease<Void>?
    private(set) var service: Lease<Service>?
    private(set) var text: Lease<[UInt8]>?
    private(set) var addresses: [Lease<IPAddress>] = []
    /// When a goodbye takes effect.
    private(set) var leavesAt: Instant?
    private var inquiry: Inquiry?
    private var hasBeenResolved = false
    private var quietUntil: Instant

    // Bookkeeping of the cache that holds it.
    var indexedHost: DNSName?
    var reported: Sighting?
    var timerSlot: Int?

    init(name: DNSName, now: Instant) {
        self.name = name
        quietUntil = now
    }

    var isResolved: Bool { service != nil && text != nil && !addresses.isEmpty }
    /// Resolved, and in no doubt: there is no need for its owner to answer a browse.
    var isSettled: Bool { isResolved && inquiry == nil && leavesAt == nil }

    var sighting: Sighting? {
        guard let service, let text, isResolved else { return nil }
        return Sighting(
            port: service.value.port, text: text.value, addresses: addresses.map(\.value),
            isLeaving: leavesAt != nil)
    }

    var deadline: Instant? {
        let question = Instant.earliest(
            inquiry?.next, service?.nextRefresh, text?.nextRefresh,
            addresses.lazy.compactMap(\.nextRefresh).min())
        return .earliest(
            leavesAt ?? question.map { max($0, quietUntil) }, inquiry?.ends, service?.expires, text?.expires,
            addresses.lazy.map(\.expires).min())
    }

    // MARK: Records

    /// Takes its PTR, SRV or TXT record. A new SRV or TXT record replaces the old at once.
    func learn(_ record: DNSRecord, at moment: Moment) {
        let (ttl, now) = (record.ttlSeconds, moment.now)
        switch record.content {
        case .pointer where ttl == 0:
            leavesAt = leavesAt ?? now + .seconds(1)
        case .pointer:
            pointer = Lease((), ttlSeconds: ttl, at: moment)
            leavesAt = nil
            if inquiry?.purpose == .search {
                inquiry = Inquiry(.resolve, firstAt: now + moment.shortDelay, now: now)
            }
        case .service(_, _, let port, let host):
            let value = Service(host: host, port: port)
            if ttl == 0, service?.value == value { service?.retire(now: now) }
            guard ttl > 0 else { return }
            if service?.value.host != host { addresses = [] }
            if service?.value.host != host || inquiry?.purpose == .reconfirm { inquiry = nil }
            service = Lease(value, ttlSeconds: ttl, at: moment)
        case .text(let data) where data.count <= Self.maxTextBytes:
            if ttl == 0, text?.value == data { text?.retire(now: now) }
            if ttl > 0 { text = Lease(data, ttlSeconds: ttl, at: moment) }
        default:
            break
        }
    }

    /// Takes all the address records that one packet has for its host.
    func learn(addresses records: [DNSRecord], at moment: Moment) {
        for index in addresses.indices where addresses[index].received + .seconds(1) < moment.now {
            let type: RecordType = addresses[index].value.family == .v4 ? .a : .aaaa
            if records.contains(where: { $0.type == type && $0.flushesCache && $0.ttlSeconds > 0 }) {
                addresses[index].retire(now: moment.now)
            }
        }
        for record in records {
            guard case .address(let address) = record.content else { continue }
            let lease = Lease(address, ttlSeconds: record.ttlSeconds, at: moment)
            if let index = addresses.firstIndex(where: { $0.value == address }) {
                if record.ttlSeconds > 0 {
                    addresses[index] = lease
                } else {
                    addresses[index].retire(now: moment.now)
                }
            } else if record.ttlSeconds > 0, addresses.count < Self.maxAddresses {
                addresses.append(lease)
            }
        }
    }

    /// Drops what has expired and decides what to ask next. False if the instance should be forgotten.
    func review(needsText: Bool, at moment: Moment) -> Bool {
        let now = moment.now
        if let leavesAt, leavesAt <= now { return false }
        let endedInquiry = inquiry.flatMap { $0.ends <= now ? $0.purpose : nil }
        if endedInquiry == .reconfirm || service.map({ $0.expires <= now }) == true {
            (service, text, addresses) = (nil, nil, [])
        }
        if let expires = text?.expires, expires <= now { text = nil }
        addresses.removeAll { $0.expires <= now }
        if !needsText, endedInquiry == .resolve, text == nil {
            text = Lease([], ttlSeconds: OwnRecords.otherTTLSeconds, at: moment)
        }
        if isResolved {
            hasBeenResolved = true
            if inquiry?.purpose != .reconfirm { inquiry = nil }
        } else if inquiry == nil || inquiry?.purpose == .reconfirm {
            inquiry = Inquiry(
                hasBeenResolved ? .search : .resolve, firstAt: now + moment.shortDelay, now: now)
        } else if endedInquiry != nil {
            return false
        }
        return true
    }

    // MARK: Questions

    func reconfirm(firstAt first: Instant, now: Instant) {
        if isSettled { inquiry = Inquiry(.reconfirm, firstAt: first, now: now) }
    }

    /// The questions to send now, which then count as asked.
    func takeQuestions(at moment: Moment) -> [DNSQuestion] {
        guard leavesAt == nil, quietUntil <= moment.now else { return [] }
        let questions = questions(dueBy: moment.now)
        if !questions.isEmpty { markAsked(upTo: moment.now, at: moment) }
        return questions
    }

    /// Another host has asked what we soon would (RFC 6762 §7.3). False if it has not.
    func overhear(_ asked: @autoclosure () -> Set<DNSQuestion>, at moment: Moment) -> Bool {
        let soon = moment.now + (inquiry.map { $0.pause / 2 } ?? service?.refreshSpread ?? .zero)
        let questions = questions(dueBy: soon)
        guard !questions.isEmpty, asked().isSuperset(of: questions) else { return false }
        markAsked(upTo: soon, at: moment)
        return true
    }

    private func questions(dueBy time: Instant) -> [DNSQuestion] {
        let isInquiring = inquiry.map { $0.next <= time } ?? false
        let doubtsAll = isInquiring && inquiry?.purpose == .reconfirm
        var questions: [DNSQuestion] = []
        if doubtsAll || service?.needsRefresh(by: time) ?? isInquiring {
            questions.append(DNSQuestion(name: name, type: .srv))
        }
        if doubtsAll || text?.needsRefresh(by: time) ?? isInquiring {
            questions.append(DNSQuestion(name: name, type: .txt))
        }
        guard let host = service?.value.host else { return questions }
        for (family, type) in [(IPAddress.Family.v4, RecordType.a), (.v6, .aaaa)] {
            let isStale = addresses.contains { $0.value.family == family && $0.needsRefresh(by: time) }
            if isStale || isInquiring && addresses.isEmpty {
                questions.append(DNSQuestion(name: host, type: type))
            }
        }
        return questions
    }

    private func markAsked(upTo time: Instant, at moment: Moment) {
        quietUntil = moment.now + .seconds(1)
        if let next = inquiry?.next, next <= time { inquiry?.markAsked(at: moment) }
        service?.markAsked(upTo: time)
        text?.markAsked(upTo: time)
        for index in addresses.indices { addresses[index].markAsked(upTo: time) }
    }
}

import Model

/// Announces our records on one path, answers for them and defends them.
struct Responder {
    typealias Kind = OwnRecords.Kind

    /// A query whose known answers are still arriving (RFC 6762 §7.2).
    private struct HeldQuery {
        var kinds: Set<Kind>
        var due: Instant
        let latest: Instant
    }

    /// At 0, 1, 3, 7 and 15 s. RFC 6762 §8.3 allows two to eight.
    static let announcementCount = 5
    /// Further truncated queries are answered without waiting for their known answers.
    static let maxHeldQueries = 64
    /// Further legacy queries are ignored, so that we are of no use as an amplifier.
    static let maxLegacyRepliesPerSecond = 50

    private(set) var records: OwnRecords
    private var schedule = AnswerSchedule()
    private var held: [IPAddress: HeldQuery] = [:]
    private var nextAnnouncement: Instant?
    private var announcementsMade = 0
    private var lastChange: Instant?
    // What these two refuse is dropped, not deferred: that is what ends an exchange between clones.
    private var corrections = Throttle(period: .seconds(10))
    private var addressRescues = Throttle(period: .seconds(10))
    private var legacyWindow = Throttle(period: .seconds(1))
    private var legacyReplies = 0

    init(records: OwnRecords, now: Instant) {
        self.records = records
        nextAnnouncement = now
    }

    var deadline: Instant? {
        .earliest(schedule.deadline, nextAnnouncement, held.values.lazy.map(\.due).min())
    }

    /// At once, unless this follows another change within a second.
    mutating func announce(now: Instant) {
        if lastChange.map({ now - $0 >= .seconds(1) }) ?? true { schedule.endRests() }
        lastChange = now
        nextAnnouncement = now
        announcementsMade = 0
    }

    mutating func update(_ records: OwnRecords, now: Instant) {
        guard records != self.records else { return }
        self.records = records
        announce(now: now)
    }

    mutating func packetsDue(in packets: Packets, now: Instant) -> [[UInt8]] {
        guard let deadline, deadline <= now else { return [] }
        if let time = nextAnnouncement, time <= now {
            schedule.add(records.announced, at: now)
            nextAnnouncement = now + .seconds(1 << announcementsMade)
            announcementsMade += 1
            if announcementsMade == Self.announcementCount { nextAnnouncement = nil }
        }
        for (source, query) in held where query.due <= now {
            schedule.add(query.kinds, at: now)
            held[source] = nil
        }
        let answers = schedule.kinds(dueBy: now)
        let extras = records.kinds(accompanying: answers).filter { !schedule.isResting($0, at: now) }
        schedule.markSent(answers.union(extras), at: now)
        return packets.response(records.records(of: answers), additionals: records.records(of: extras))
    }

    func isHoldingQuery(from source: IPAddress) -> Bool { held[source] != nil }

    mutating func hear(query: DNSMessage, from source: IPAddress, at moment: Moment) {
        let isTruncated = query.flags.contains(.truncated)
        let heldUntil = moment.now + moment.delay(milliseconds: 400...500)
        let isUnknown = { [records] (kind: Kind) in !records.isCovered(kind, by: query.answers, ttlDivisor: 2)
        }
        if query.questions.isEmpty, var earlier = held[source] {
            earlier.kinds = earlier.kinds.filter(isUnknown)
            if isTruncated { earlier.due = min(heldUntil, earlier.latest) }
            held[source] = earlier.kinds.isEmpty ? nil : earlier
            return
        }
        let asked = query.questions.map(records.kinds(answering:))
        var kinds = Set(asked.joined()).filter(isUnknown)
        // RFC 6762 §6, §8.2: a probe proposes records, in its authority section, for a
        // name that it asks about.
        let probed = kinds.filter { kind in
            !kind.isShared && query.authorities.contains { $0.name == records[kind].first?.name }
        }
        schedule.add(probed, at: moment.now, isDefence: true)
        kinds.subtract(probed)
        guard !kinds.isEmpty else { return }
        if isTruncated, held.count < Self.maxHeldQueries {
            // Daemons on one machine share an address: this one's known answers are not the other's.
            if let earlier = held[source] { schedule.add(earlier.kinds, at: earlier.due) }
            held[source] = HeldQuery(kinds: kinds, due: heldUntil, latest: moment.now + .seconds(2))
        } else {
            // RFC 6762 §6, §6.3: no delay when nobody else can have an answer.
            let isOursAlone = asked.allSatisfy { !$0.isEmpty && !$0.contains(where: \.isShared) }
            schedule.add(kinds, at: isOursAlone ? moment.now : moment.now + moment.shortDelay)
        }
    }

    /// `ownAddresses` are those of every interface: seeing one of them is no conflict.
    mutating func hear(response: [DNSRecord], ownAddresses: Set<IPAddress>, at moment: Moment) {
        let now = moment.now
        var repeated: Set<Kind> = []
        var isContradicted = false
        var isFromOtherInterface = false
        for record in response {
            if let (kind, ours) = records.match(record) {
                repeated.insert(kind)
                // RFC 6762 §6.6, §10.1: caches are about to drop a record that is still good.
                if record.ttlSeconds < ours.ttlSeconds / 2 {
                    schedule.add([kind], at: kind == .serviceList ? now + moment.shortDelay : now)
                }
            } else if record.ttlSeconds > 0 {
                switch (record.name, record.content) {
                case (records.host, .address(let ip)) where ownAddresses.contains(ip):
                    isFromOtherInterface = true
                case (records.host, .address), (records.instance, .service), (records.instance, .text):
                    isContradicted = true
                default: break
                }
            }
        }
        if isContradicted {
            if corrections.admits(at: now) { schedule.add(records.announced, at: now) }
        } else if isFromOtherInterface {
            // RFC 6762 §10.2: two of our interfaces are on this link, and one has just flushed the other.
            let flushed = records.addressKinds.filter { !schedule.isResting($0, at: now) }
            if !flushed.isEmpty, addressRescues.admits(at: now) { schedule.add(flushed, at: now) }
        } else {
            // RFC 6762 §7.4. A resting set is our own echo, which may predate the question.
            let answered = repeated.filter {
                isWaiting($0) && !schedule.isResting($0, at: now)
                    && records.isCovered($0, by: response, ttlDivisor: 1)
            }
            guard !answered.isEmpty else { return }
            schedule.markSent(answered, at: now)
            for source in held.keys { held[source]?.kinds.subtract(answered) }
        }
    }

    private func isWaiting(_ kind: Kind) -> Bool {
        schedule.isWaiting(kind) || held.values.contains { $0.kinds.contains(kind) }
    }

    mutating func legacyReply(to query: DNSMessage, in packets: Packets, now: Instant) -> [UInt8]? {
        let kinds = Set(query.questions.flatMap(records.kinds(answering:)))
        guard !kinds.isEmpty else { return nil }
        if legacyWindow.admits(at: now) { legacyReplies = 0 }
        guard legacyReplies < Self.maxLegacyRepliesPerSecond else { return nil }
        legacyReplies += 1
        return packets.legacyReply(
            to: query, answers: records.sets(of: kinds),
            additionals: records.sets(of: records.kinds(accompanying: kinds)))
    }
}

import Model

/// A cached value, with the times at which to ask for it again and to forget it.
struct Lease<Value> {
    let value: Value
    let received: Instant
    private(set) var expires: Instant
    private let ttlSeconds: Int64
    private let jitter: Double
    private var refreshesLeft = 4

    /// A longer TTL than RFC 6762 §10 recommends is cut, so that fakes leave in bounded time.
    init(_ value: Value, ttlSeconds: UInt32, at moment: Moment) {
        self.value = value
        self.ttlSeconds = Int64(min(ttlSeconds, OwnRecords.otherTTLSeconds))
        received = moment.now
        expires = moment.now + .seconds(self.ttlSeconds)
        jitter = moment.jitter
    }

    /// At 80, 85, 90 and 95% of the TTL, each plus up to 2% (RFC 6762 §5.2).
    var nextRefresh: Instant? {
        guard refreshesLeft > 0 else { return nil }
        let percent = Double(100 - 5 * refreshesLeft) + 2 * jitter
        return received + .microseconds(Int64(Double(ttlSeconds) * 10_000 * percent))
    }

    /// How far apart the same refresh may fall on two hosts.
    var refreshSpread: Duration { .milliseconds(ttlSeconds * 20) }

    func needsRefresh(by time: Instant) -> Bool { nextRefresh.map { $0 <= time } ?? false }

    mutating func markAsked(upTo time: Instant) {
        while needsRefresh(by: time) { refreshesLeft -= 1 }
    }

    /// After a goodbye or a flush, the owner has one second to object (RFC 6762 §10.1, §10.2).
    mutating func retire(now: Instant) {
        expires = min(expires, now + .seconds(1))
        refreshesLeft = 0
    }

    /// The TTL to give in a known answer. Nil once half of it has passed (RFC 6762 §7.1).
    func knownAnswerTTL(now: Instant) -> UInt32? {
        let left = (expires - now).inMicroseconds / 1_000_000
        return left * 2 > ttlSeconds ? UInt32(left) : nil
    }
}

import Model

/// What is known of the largest packet that reaches one address, where larger ones vanish without the ICMP
/// error that would tell the kernel (RFC 2923 §2.1). Sizes are those of whole IP packets.
///
/// A link that dies with a large packet unacknowledged may just have been cut, so that proves nothing. It
/// makes the next link a trial, which sends a packet of full size as soon as its small ones have passed.
package struct PathMTU: Equatable {
    /// Ethernet's, one that suits most tunnels, the least that IPv6 allows, and the least
    /// that IPv4 hosts take.
    package static let sizes = [1500, 1400, 1280, 576]
    /// After this long, a new link tries full-sized packets again (RFC 4821 §7.3).
    private static let lifetime = Duration.seconds(600)

    /// Nil while the kernel's own choice stands.
    package private(set) var limit: Int?
    /// The largest size that has failed a trial.
    package private(set) var lost: Int?
    /// No trial has yet shown that packets of the present size arrive.
    package private(set) var needsTrial = false
    private var loweredAt = Instant.zero

    package init() {}

    /// Larger packets were lost, and ones of this size have arrived since.
    package var provenLimit: Int? { needsTrial ? nil : limit }

    package mutating func linkBegan(now: Instant) {
        guard limit != nil, now - loweredAt >= Self.lifetime else { return }
        self = PathMTU()
        needsTrial = true
    }

    /// A link has ended while it kept repeating a packet of this size.
    package mutating func stalled(packetBytes: Int, inTrial: Bool, now: Instant) {
        guard let smaller = Self.sizes.first(where: { $0 < packetBytes }) else { return }
        needsTrial = true
        guard inTrial else { return }
        limit = min(limit ?? smaller, smaller)
        lost = max(lost ?? 0, packetBytes)
        loweredAt = now
    }

    /// A trial's packet has been acknowledged. `limit` is the one under which it was sent.
    package mutating func passedTrial(under limit: Int?) {
        if limit == self.limit { needsTrial = false }
    }

    /// A packet of this size has arrived by some other means, such as a probe.
    package mutating func arrived(packetBytes: Int) {
        if let lost, packetBytes >= lost { self = PathMTU() }
    }
}

extension IPAddress.Family {
    /// Without options or extensions.
    package var headerBytes: Int { self == .v4 ? 20 : 40 }
}

import Model

/// The interfaces on which this machine has lately dropped packets of our links, as a shaper's full queue does.
///
/// TCP hands such a queue up to 64 KiB as one packet, and tries again only a few times a second. While other
/// links keep the queue nearly full, that packet never fits, and its link stalls for seconds. So every link on
/// the interface should send small packets for a while.
struct LocalDrops {
    /// Two segments of Ethernet's size, with TCP's timestamps, over either version of IP.
    private static let packetBytes = 2 * 1428
    private static let memory = Duration.seconds(30)

    private var expiries: [Int: Instant] = [:]

    mutating func note(interface: Int, now: Instant) {
        expiries = expiries.filter { $0.value > now }
        expiries[interface] = now + Self.memory
    }

    /// The most that one packet should carry, or nil for no limit.
    func packetLimit(interface: Int, now: Instant) -> Int? {
        expiries[interface].flatMap { $0 > now ? Self.packetBytes : nil }
    }
}

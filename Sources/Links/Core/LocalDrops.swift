import Model

/// The interfaces on which this machine has lately dropped packets of our links, as a shaper does.
///
/// TCP hands a shaper's queue up to 64 KiB as one packet, and tries again only a few times a second. While
/// other links keep the queue nearly full, that packet never fits, and its link stalls for seconds. So every
/// link on the interface should send small packets for a while.
struct LocalDrops {
    private static let memory = Duration.seconds(30)

    private var expiries: [Int: Instant] = [:]

    mutating func note(interface: Int, now: Instant) {
        expiries = expiries.filter { $0.value > now }
        expiries[interface] = now + Self.memory
    }

    func areRecent(interface: Int, now: Instant) -> Bool { expiries[interface].map { $0 > now } ?? false }
}

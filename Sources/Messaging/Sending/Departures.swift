import Model

/// Knows which queued messages may have reached a recipient. In doubt it says that one may have.
struct Departures {
    /// Past this it forgets which they were, and takes every message up to the newest of them for one.
    private static let maxCount = 16_384

    private let run: Nonce
    private var counters: Set<UInt64> = []
    private var forgottenUpTo: UInt64 = 0

    /// Nothing is known of the messages of other runs, which were queued before the daemon started.
    init(run: Nonce) { self.run = run }

    mutating func insert(_ id: MessageID) {
        guard !contains(id) else { return }
        counters.insert(id.counter)
        guard counters.count > Self.maxCount else { return }
        forgottenUpTo = counters.reduce(0, max)
        counters = []
    }

    func contains(_ id: MessageID) -> Bool {
        id.run != run || id.counter <= forgottenUpTo || counters.contains(id.counter)
    }
}

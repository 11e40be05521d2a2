import Model

/// A limited series of questions about one instance.
struct Inquiry {
    enum Purpose {
        /// Some of its records have not arrived.
        case resolve
        /// It may be dead (RFC 6762 §10.4).
        case reconfirm
        /// It fell silent. Nothing else would find it soon after a break in the network is mended.
        case search
    }

    let purpose: Purpose
    let ends: Instant
    private(set) var next: Instant
    /// The pause that `next` ends.
    private(set) var pause = Duration.zero

    init(_ purpose: Purpose, firstAt next: Instant, now: Instant) {
        self.purpose = purpose
        self.next = next
        switch purpose {
        case .resolve: ends = now + .seconds(15)
        case .reconfirm: ends = now + .seconds(9)
        case .search: ends = now + .seconds(3600)
        }
    }

    mutating func markAsked(at moment: Moment) {
        // The random part is doubled with the rest, so that each pause is twice the last (RFC 6762 §5.2).
        pause =
            purpose == .reconfirm
            ? .milliseconds(1250) + moment.shortDelay
            : min(
                pause == .zero ? .seconds(1) + moment.shortDelay : pause * 2, .seconds(60) + moment.shortDelay
            )
        next = moment.now + pause
    }
}

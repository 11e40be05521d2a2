internal import ControlProtocol

/// Events that a subscriber missed by reading too slowly.
public struct PeerGap: Hashable, Sendable {
    /// How many.
    public let missed: Int
    /// If they were stored messages that the inbox dropped, their `seq`s, whether or not they matched.
    public let seqs: ClosedRange<Int>?

    init(_ gap: Gap) {
        missed = gap.missed
        seqs =
            if let first = gap.firstSeq, let last = gap.lastSeq, first <= last { first...last } else { nil }
    }
}

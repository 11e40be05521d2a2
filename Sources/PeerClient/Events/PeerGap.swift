internal import ControlClient
internal import ControlProtocol

/// Events that a subscriber missed by reading too slowly.
public struct PeerGap: Hashable, Sendable {
    /// How many.
    public let missed: Int
    /// If they were stored messages that the inbox dropped, their `seq`s, whether or not they matched.
    public let seqs: ClosedRange<Int>?

    init(_ fields: JSONObject) throws(CallFailure) {
        missed = try fields.member("missed")
        let (first, last): (Int?, Int?) = (
            try fields.memberIfPresent("first_seq"), try fields.memberIfPresent("last_seq")
        )
        seqs = if let first, let last, first <= last { first...last } else { nil }
    }
}

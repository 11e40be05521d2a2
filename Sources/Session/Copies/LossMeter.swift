/// The share of our last few hundred packets that were lost.
package struct LossMeter {
    private static let span = 500.0

    private var sent = 0.0
    private var lost = 0.0

    package init() {}

    /// Nil before any packet has been sent.
    package var loss: Double? { sent > 0 ? min(1, lost / sent) : nil }

    mutating func add(sent newlySent: Int, lost newlyLost: Int) {
        let weight = Self.span / (Self.span + Double(newlySent))
        sent = sent * weight + Double(newlySent)
        lost = lost * weight + Double(newlyLost)
    }
}

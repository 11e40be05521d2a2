import Model

/// Keeps bulk a little under what a link delivers, so that no queue stands in front of prompt messages.
///
/// Congestion control alone keeps a queue: BBR overrates a link whose delay varies, and
/// CUBIC fills it by design.
package struct PacingCap {
    private static let share = 0.88
    private static let leastSamples = 4
    /// Of each so many samples, the last two are taken with no cap, to find out whether the
    /// link has become faster.
    private static let samplesPerCycle = 12
    /// A faster link, in bytes a second, empties its queue too quickly for that to matter.
    private static let fastestRate = 40e6
    /// After a burst, TCP waits for as long as the cap gives those bytes, even if the cap is lifted by then.
    /// A stall can make the cap tiny, so it is kept high enough for that wait to be this short.
    private static let longestWait = Duration.milliseconds(250)

    private var last: (deliveredBytes: Int64, time: Instant)?
    private var rates = Queue<Double>()
    private var phase = 0

    package init() {}

    /// Call it a few times a second while data waits. Returns the most bytes a second to send, or nil for no
    /// cap. Only a link that `isBacklogged` shows what it can deliver. TCP may send `burstBytes` at once.
    package mutating func update(deliveredBytes: Int64, isBacklogged: Bool, burstBytes: Int, now: Instant)
        -> Int?
    {
        guard isBacklogged else {
            self = PacingCap()
            return nil
        }
        defer { last = (deliveredBytes, now) }
        guard let last, now > last.time else { return nil }
        let rate = Double(deliveredBytes - last.deliveredBytes) / (now - last.time).inSeconds
        let isRising = rate > 1.1 * (rates.max() ?? 0)
        if rates.count == 2 * Self.samplesPerCycle { _ = rates.popFirst() }
        rates.append(rate)
        if !isRising { phase = (phase + 1) % Self.samplesPerCycle }
        guard let best = rates.max(), best > 0, best < Self.fastestRate, rates.count >= Self.leastSamples,
            !isRising,
            phase < Self.samplesPerCycle - 2
        else { return nil }
        return Int(max(best * Self.share, Double(burstBytes) / Self.longestWait.inSeconds))
    }
}

import Model

/// What a seed fixes for its whole run.
struct Setup {
    let nodeCount: Int
    let hasIPv6: Bool
    /// Peers are dialled unasked only while they are nearby, and are forgotten between sessions.
    let areGuests: Bool
    let linkTimeout: Duration
    let grace: Duration
    let stormMilliseconds: Int
    let lossPercent: Int
    let maxDelayMilliseconds: Int
    /// What a link asks its session for at a time, and what its socket holds.
    let writeBytes: Int
    let socketBytes: Int
    /// Sizes of content. The largest can fill the replay log.
    let usualBytes: Int
    let largestBytes: Int

    init(dice: Dice) {
        nodeCount = dice.pick(3, 3, 3, 3, 4, 5)
        hasIPv6 = dice.chance(15)
        areGuests = dice.chance(50)
        linkTimeout = .seconds(dice.pick(2, 6, 6, 60))
        grace = .seconds(dice.pick(1, 10, 60, 60))
        stormMilliseconds = dice.number(10_000, 45_000)
        lossPercent = dice.pick(0, 0, 2, 20)
        maxDelayMilliseconds = dice.pick(1, 10, 100)
        writeBytes = dice.pick(32, 1400, 62 << 10, 62 << 10)
        socketBytes = dice.pick(4 << 10, 128 << 10, 8 << 20)
        usualBytes = min(100 * writeBytes, 200_000)
        largestBytes = min(1500 * writeBytes, socketBytes * 100, Filler.maxBytes)
    }
}

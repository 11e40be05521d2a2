import Model

/// When a copy that has had no answer is sent again: after a little over a round trip, and ever more seldom
/// while nothing at all comes back.
struct RepeatTiming {
    /// How long a confirmation waits for a frame to ride with.
    static let confirmationDelay = Duration.milliseconds(3)

    private static let leastInterval = Duration.milliseconds(8)
    /// A fade or a roam is over within `longestFade`, and its end is noticed within `fadeInterval`.
    private static let longestFade = Duration.milliseconds(2500)
    private static let fadeInterval = Duration.milliseconds(50)
    private static let longestInterval = Duration.seconds(5)
    /// Chance alone seldom loses more repeats than this in a row.
    private static let repeatsBeforeSilence = 3
    private static let sampleLifetime = Duration.seconds(3)

    private var estimate: (mean: Duration, deviation: Duration, time: Instant)?
    private var unansweredRepeats = 0
    /// The intervals that have passed with no answer, together.
    private var waited = Duration.zero

    /// The path may be dead. Only one packet then goes in each interval.
    var isSilent: Bool { unansweredRepeats > Self.repeatsBeforeSilence }

    /// `linkRoundTrip` stands in while datagrams have given no recent measure. `isEager` halves the wait.
    func interval(linkRoundTrip: Duration, isEager: Bool, now: Instant) -> Duration {
        var usual = linkRoundTrip * 3 / 2
        if let estimate {
            let measured = estimate.mean + min(estimate.deviation * 4, estimate.mean / 2)
            usual = now - estimate.time < Self.sampleLifetime ? measured : max(measured, usual)
        }
        usual = max(
            (usual + Self.confirmationDelay + .milliseconds(1)) / (isEager ? 2 : 1), Self.leastInterval)
        guard isSilent else { return usual }
        let ceiling = min(max(Self.fadeInterval, (waited - Self.longestFade) / 2), Self.longestInterval)
        return max(usual, min(waited, ceiling))
    }

    mutating func repeated(after interval: Duration) {
        unansweredRepeats += 1
        waited += interval
    }

    mutating func answered() {
        unansweredRepeats = 0
        waited = .zero
    }

    /// As RFC 6298 does, but quicker to rise, since a queue that fills would otherwise be fed repeats.
    mutating func measured(_ sample: Duration, now: Instant) {
        guard let (mean, deviation, _) = estimate else {
            estimate = (sample, sample / 4, now)
            return
        }
        let error = sample - mean
        estimate = (
            mean + error / (error > .zero ? 4 : 8), deviation + (max(error, .zero - error) - deviation) / 4,
            now
        )
    }
}

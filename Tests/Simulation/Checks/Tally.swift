import Glibc

/// Counts what the seeds have met, so that a run which exercised too little does not pass.
struct Tally {
    enum Event: Int, CaseIterable {
        case resets, badLinks, newAddresses, partitions, blackHoles, crashes, crashLoops, restarts, sleeps,
            clockJumps
        case stalledStreams, blockedDatagrams, conversations, arrivalsPastStalledStreams, expiries
        case fullOrSlowDisks, armedDisks, failedDiskCalls, killsInDiskCalls
        case pairings, questionsAnswered, guestArrivals, relayedSessions
        case restores, valueWrites, valuesSeen, valuesGone, heldValuesGone, published, sentToSelf
        case fleetChanges, removals, sharesPublished, sharesCopied
        case successes, notSent, unknown, cancellations, fileRetries, filesArrived, bystanderCalls
    }

    /// Where this process counts.
    nonisolated(unsafe) static var current: Tally?

    /// Shared with the processes that are forked afterwards. The last is the `fingerprint`.
    private let counts: UnsafeMutablePointer<UInt64>

    init() {
        let memory = mmap(
            nil, 8 * (Event.allCases.count + 1), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)
        guard let memory, memory != MAP_FAILED else { Verdict.fail("cannot map memory") }
        counts = memory.assumingMemoryBound(to: UInt64.self)
    }

    static func count(_ event: Event) { current?.counts[event.rawValue] += 1 }

    subscript(event: Event) -> UInt64 { counts[event.rawValue] }

    /// Differs between two runs of a seed that did not take the very same steps.
    var fingerprint: UInt64 {
        get { counts[Event.allCases.count] }
        nonmutating set { counts[Event.allCases.count] = newValue }
    }
}

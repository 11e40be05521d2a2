/// How often each thing happened, which shows that the checks had something to check.
struct Tally: Equatable, CustomStringConvertible {
    enum Event: Int, CaseIterable {
        // Faults that were put in.
        case badWeather, partition, oneWayLink, linkReset, secondLink, crash, powerCut, restart, freeze, sleep
        case clockJump, clone
        // What they did to the network.
        case packetLost, packetBlocked, packetReordered, packetRepeated, segmentResent, linkTimedOut, wrongKey
        // What the product made of it.
        case peerFound, peerLost, twinSeen, sessionBegun, sessionResumed, cloneRefused, frozenPeerDropped
        case storedDelivered, liveDelivered, queuedDelivered, repeatDropped, streamCompleted
        case messageTimedOut, messageRefused, messageInDoubt, replayLogFullOfFrames, replayLogFullOfBytes
        case converged
    }

    /// The longest that a mesh took to converge once its faults had stopped.
    var slowestSeconds = 0
    private var counts = [Int](repeating: 0, count: Event.converged.rawValue + 1)

    subscript(event: Event) -> Int { counts[event.rawValue] }

    mutating func count(_ event: Event) { counts[event.rawValue] += 1 }

    mutating func add(_ other: Tally) {
        counts = zip(counts, other.counts).map(+)
        slowestSeconds = max(slowestSeconds, other.slowestSeconds)
    }

    var description: String {
        Event.allCases.map { "\($0) \(self[$0])" }.joined(separator: ", ")
            + "; the slowest converged in \(slowestSeconds) s"
    }
}

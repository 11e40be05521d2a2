import Model

/// Follows which frames a link has brought to the peer's machine, and whether it is in trouble.
///
/// It asks the carrier and not the peer, so that a link which is well costs no packet more.
struct LinkWatch {
    /// Above the 40 ms for which Linux delays an acknowledgement on a LAN.
    private static let leastLateAfter = Duration.milliseconds(60)

    private(set) var roundTrip = Duration.zero
    /// The oldest frame in doubt has taken longer than a link that is well would need.
    private(set) var isLate = false

    /// Each write that had new frames: where it ended, and how many frames had then been written.
    private var writes = Queue<(endOffset: Int64, frames: UInt64, time: Instant)>()
    private var writtenFrames: UInt64 = 0
    private var lastLook = Instant.zero
    private var counted = (sent: 0, lost: 0)
    private var lastLostPackets = 0

    /// When to call `look` next.
    var deadline: Instant? {
        writes.first.map { max($0.time + lateAfter, lastLook + Self.leastLateAfter) }
    }

    private var lateAfter: Duration { Self.leastLateAfter + roundTrip * 2 }

    /// Returns true if it is the only write in doubt.
    mutating func wrote(frames: UInt64, endOffset: Int64, now: Instant) -> Bool {
        guard frames > writtenFrames else { return false }
        writtenFrames = frames
        writes.append((endOffset, frames, now))
        return writes.count == 1
    }

    /// Returns how many frames have arrived, and the packets that are new since the last look.
    mutating func look(at progress: LinkProgress, now: Instant) -> (arrived: UInt64, sent: Int, lost: Int) {
        lastLook = now
        roundTrip = progress.roundTrip
        var arrived: UInt64 = 0
        while let first = writes.first, first.endOffset <= progress.arrivedBytes {
            arrived = first.frames
            _ = writes.popFirst()
        }
        isLate = writes.first.map { now - $0.time >= lateAfter } ?? false
        // A packet that was sent again needlessly counts as lost until the peer has said that it came twice.
        let lost = writes.isEmpty ? progress.lostPackets : min(progress.lostPackets, lastLostPackets)
        lastLostPackets = progress.lostPackets
        let before = counted
        counted = (max(before.sent, progress.sentPackets), max(before.lost, lost))
        return (arrived, counted.sent - before.sent, counted.lost - before.lost)
    }
}

import Model

/// Sends a session's small frames as datagrams too, and again until they are confirmed, whenever the
/// link might keep them waiting: while it loses packets, is late, or has bulk ahead of them. One
/// serves one link's keys.
package final class Repeater {
    /// Datagrams have no congestion control, so this bounds what they take from a shared link.
    private static let bytesPerSecond = 64 << 10
    private static let burst = Duration.milliseconds(250)
    /// Below it, light traffic is repeated early, which mends a short fade in half the time. Above it, a
    /// link's air is too scarce for that.
    private static let heavyLoss = 0.12
    private static let maxPacketsAtOnce = 8
    /// Of IP, UDP and the seal, roughly.
    private static let packetOverheadBytes = 64
    /// How long a link counts as lossy after a loss.
    private static let lossMemory = Duration.seconds(20)
    /// Bulk overflows queues by design, so losses this soon after it say nothing of the link.
    private static let bulkMemory = Duration.seconds(1)
    /// For how long after an answer datagrams are relied on.
    private static let answerLifetime = Duration.seconds(1)
    /// While they are, the link carries small frames only this often, which saves most of its packets.
    private static let longestHold = Duration.milliseconds(500)

    package private(set) var meter = LossMeter()
    /// Without it, only the loss is measured.
    package let isEnabled: Bool

    private let multiplexer: Multiplexer
    private var link: LinkWatch? = LinkWatch()
    private var timing = RepeatTiming()
    private var ledger = PacketLedger()
    private var budget = TokenBucket(perSecond: Repeater.bytesPerSecond, burst: Repeater.burst)
    private var lossyUntil = Instant.zero
    private var bulkUntil = Instant.zero
    private var reliedOnUntil = Instant.zero
    private var lastSent = Instant.zero
    private var repeatDeadline: Instant?
    private var holdDeadline: Instant?
    private var confirmationDeadline: Instant?

    /// What `previous` knew of the path still holds.
    package init(_ multiplexer: Multiplexer, after previous: Repeater?) {
        self.multiplexer = multiplexer
        isEnabled = multiplexer.features.contains(.copies)
        guard let previous else { return }
        meter = previous.meter
        lossyUntil = previous.lossyUntil
    }

    /// When to call `packets` even if nothing else happens.
    package var deadline: Instant? {
        .earliest(.earliest(repeatDeadline, holdDeadline), confirmationDeadline)
    }

    /// When to call `look`.
    package var lookDeadline: Instant? { link?.deadline }

    /// Whether new output is a reason to call `packets`. It is false on a link that is well and not busy.
    package func isActive(now: Instant) -> Bool {
        isEnabled && (copiesAll(now: now) || multiplexer.hasBulkInDoubt || multiplexer.holdsSmallFrames)
    }

    // MARK: The link

    /// Call after each write. `endOffset` counts the link's bytes as `LinkProgress` does. Returns true if
    /// `lookDeadline` may be earlier now.
    package func linkWrote(endOffset: Int64, now: Instant) -> Bool {
        guard isEnabled else { return false }
        if multiplexer.hasBulkInDoubt { bulkUntil = now + Self.bulkMemory }
        return link?.wrote(frames: multiplexer.log.written, endOffset: endOffset, now: now) == true
    }

    package func look(at progress: LinkProgress, now: Instant) {
        if multiplexer.hasBulkInDoubt { bulkUntil = now + Self.bulkMemory }
        guard let news = link?.look(at: progress, now: now) else { return }
        multiplexer.log.noteArrival(of: news.arrived)
        meter.add(sent: news.sent, lost: news.lost)
        if news.lost > 0 || link?.isLate == true { noteLoss(now: now) }
    }

    /// Copies go on for as long as they are answered, which can carry a session over to its next link.
    package func linkLost() { link = nil }

    // MARK: Datagrams

    /// Call it before the session is given the packet's copies.
    package func heard(_ packet: CopyPacket, now: Instant) {
        multiplexer.log.confirm(packet.confirmations)
        if !packet.copies.isEmpty {
            confirmationDeadline = confirmationDeadline ?? now + RepeatTiming.confirmationDelay
        }
        guard let news = ledger.heard(packet, now: now) else { return }
        timing.answered()
        reliedOnUntil = now + Self.answerLifetime
        if let roundTrip = news.roundTrip { timing.measured(roundTrip, now: now) }
        meter.add(sent: news.sent, lost: news.lost)
        if news.lost > 0 { noteLoss(now: now) }
    }

    /// What to send now, each of `room` bytes at most.
    package func packets(room: Int, now: Instant) -> [CopyPacket] {
        let isReliedOn = now < reliedOnUntil && !timing.isSilent
        var packets: [CopyPacket] = []
        repeatDeadline = nil
        if isEnabled, link != nil || isReliedOn {
            if copiesAll(now: now) || multiplexer.hasBulkInDoubt { multiplexer.makeSmallFrames() }
            packets = copyPackets(room: room, now: now)
        }
        addConfirmations(to: &packets, room: room, now: now)
        for index in packets.indices { ledger.stamp(&packets[index], now: now) }
        let carriesAll = room >= NumberedFrame.smallBytes + 32 && budget.readyAt <= now
        holdLink(if: isEnabled && isReliedOn && carriesAll && now < lossyUntil, now: now)
        return packets
    }

    private func copiesAll(now: Instant) -> Bool { now < lossyUntil || link?.isLate != false }

    private func noteLoss(now: Instant) {
        if now >= bulkUntil || now < lossyUntil { lossyUntil = now + Self.lossMemory }
    }

    private func copyPackets(room: Int, now: Instant) -> [CopyPacket] {
        let isEager =
            now < lossyUntil && meter.loss ?? 0 < Self.heavyLoss && budget.readyAt + Self.burst * 3 / 4 <= now
        let interval = timing.interval(linkRoundTrip: link?.roundTrip ?? .zero, isEager: isEager, now: now)
        let (positions, oldestUnanswered) = due(room: room, interval: interval, now: now)
        repeatDeadline = oldestUnanswered.map { $0 + interval }
        guard !positions.isEmpty else { return [] }
        let earliest = max(budget.readyAt, timing.isSilent ? lastSent + interval : now)
        repeatDeadline = earliest
        guard earliest <= now else { return [] }

        var packets: [CopyPacket] = []
        var free = 0
        var isRepeat = timing.isSilent
        for position in positions {
            let entry = multiplexer.log.entries[position]
            let copy = CopyPacket.Copy(index: entry.index, frame: entry.frame)
            if copy.encodedBytes > free {
                guard packets.count < (timing.isSilent ? 1 : Self.maxPacketsAtOnce) else { break }
                packets.append(CopyPacket())
                free = room - CopyPacket.headerBytes
                budget.spend(Self.packetOverheadBytes, now: now)
            }
            packets[packets.count - 1].copies.append(copy)
            free -= copy.encodedBytes
            budget.spend(copy.encodedBytes, now: now)
            isRepeat = isRepeat || entry.copying != .unsent
            multiplexer.log.setCopying(.sent(at: now), at: position)
        }
        lastSent = now
        repeatDeadline = (oldestUnanswered ?? now) + interval
        if isRepeat { timing.repeated(after: interval) }
        return packets
    }

    /// Finds the frames to copy now, and when the oldest copy went that is not yet due again.
    ///
    /// The peer takes a channel's copies only in order, so a repeat brings its channel's
    /// later frames with it.
    private func due(room: Int, interval: Duration, now: Instant) -> ([Int], oldestUnanswered: Instant?) {
        var positions: [Int] = []
        var oldestUnanswered: Instant?
        var isWanted = copiesAll(now: now)
        var blocked: Set<ChannelID> = []
        var resumed: Set<ChannelID> = []
        for position in multiplexer.log.inDoubt {
            let entry = multiplexer.log.entries[position]
            guard entry.copying != .needless, let channel = entry.frame.channel else { continue }
            guard entry.copying != .tooLarge,
                CopyPacket.Copy(index: 0, frame: entry.frame).encodedBytes <= room - CopyPacket.headerBytes
            else {
                isWanted = true
                blocked.insert(channel)
                continue
            }
            guard !blocked.contains(channel) else { continue }
            if case .sent(let time) = entry.copying, now - time < interval, !resumed.contains(channel) {
                oldestUnanswered = .earliest(oldestUnanswered, time)
            } else if isWanted || entry.copying != .unsent {
                resumed.insert(channel)
                positions.append(position)
            }
        }
        return (positions, oldestUnanswered)
    }

    private func addConfirmations(to packets: inout [CopyPacket], room: Int, now: Instant) {
        guard let deadline = confirmationDeadline, now >= deadline || !packets.isEmpty else { return }
        confirmationDeadline = nil
        var free = packets.last.map {
            $0.copies.reduce(room - CopyPacket.headerBytes) { $0 - $1.encodedBytes }
        }
        for confirmation in multiplexer.takeConfirmations() {
            if free ?? 0 < CopyPacket.Confirmation.encodedBytes {
                packets.append(CopyPacket())
                free = room - CopyPacket.headerBytes
            }
            packets[packets.count - 1].confirmations.append(confirmation)
            free? -= CopyPacket.Confirmation.encodedBytes
        }
        // Even with nothing to confirm, the echo shows that the path is alive.
        if packets.isEmpty { packets.append(CopyPacket()) }
    }

    private func holdLink(if isWanted: Bool, now: Instant) {
        if multiplexer.holdsSmallFrames, !isWanted || holdDeadline.map({ now >= $0 }) == true {
            multiplexer.releaseHeldFrames()
        }
        multiplexer.holdsSmallFrames = isWanted
        holdDeadline = multiplexer.hasHeldFrames ? holdDeadline ?? now + Self.longestHold : nil
    }
}

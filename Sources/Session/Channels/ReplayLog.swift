import Model

/// The numbered frames that we have made, kept until the peer acknowledges them.
struct ReplayLog {
    struct Entry {
        enum Copying: Equatable {
            /// No datagram can carry it, so it holds up the copies of its channel's later frames.
            case tooLarge
            case unsent
            case sent(at: Instant)
            /// The peer has it, or it has been withdrawn.
            case needless
        }

        var frame: NumberedFrame
        /// Its place among its channel's frames.
        let index: UInt32
        var copying: Copying
    }

    /// At either bound no new frame is made until an acknowledgement arrives.
    private static let maxFrames = 1024
    private static let maxDataBytes = 4 << 20
    /// What it may hold however short memory is. That is enough to make the peer acknowledge.
    private static let leastDataBytes = 128 << 10

    /// The first is the one after the `acknowledged` ones.
    private(set) var entries = Queue<Entry>()
    private(set) var acknowledged: UInt64 = 0
    /// How many frames of the session the active link has been given.
    private(set) var written: UInt64 = 0
    /// How many of them are known to have reached the peer's machine.
    private(set) var arrived: UInt64 = 0

    private let claim: MemoryClaim

    init(memory: MemoryAccount) { claim = MemoryClaim(on: memory) }

    var frameCount: Int { entries.count }
    var dataBytes: Int { claim.bytes }
    /// How many frames have been made in all.
    var made: UInt64 { acknowledged + UInt64(entries.count) }
    var hasRoomForSmallFrame: Bool { entries.count < Self.maxFrames }

    var isFull: Bool {
        !hasRoomForSmallFrame || dataBytes >= Self.maxDataBytes
            || (dataBytes >= Self.leastDataBytes && !claim.account.admits(1, .optional))
    }

    /// The positions in `entries` of those that may not have arrived.
    var inDoubt: Range<Int> { Int(arrived - acknowledged)..<entries.count }

    /// Of each channel's frames that the peer lacks and no link has been given, with an allowance for each.
    var unwrittenBytes: [ChannelID: Int] {
        (Int(written - acknowledged)..<entries.count).reduce(into: [:]) { totals, position in
            let entry = entries[position]
            guard entry.copying != .needless, let channel = entry.frame.channel else { return }
            totals[channel, default: 0] += entry.frame.dataBytes + 64
        }
    }

    mutating func append(_ frame: NumberedFrame, index: UInt32) {
        entries.append(Entry(frame: frame, index: index, copying: frame.isSmall ? .unsent : .tooLarge))
        claim.bytes += frame.dataBytes
    }

    mutating func nextToWrite() -> NumberedFrame? {
        guard written < made else { return nil }
        written += 1
        return entries[Int(written - 1 - acknowledged)].frame
    }

    mutating func acknowledge(_ count: UInt64) throws(ProtocolViolation) {
        guard count >= acknowledged, count <= made else {
            throw ProtocolViolation("it acknowledged \(count) frames, which it cannot have received")
        }
        var freed = 0
        while acknowledged < count, let entry = entries.popFirst() {
            freed += entry.frame.dataBytes
            acknowledged += 1
        }
        claim.bytes -= freed
        written = max(written, count)
        noteArrival(of: count)
    }

    /// Starts a new link after the `count` frames that the peer has.
    mutating func rewind(to count: UInt64) throws(ProtocolViolation) {
        try acknowledge(count)
        written = count
        arrived = count
    }

    mutating func noteArrival(of count: UInt64) { arrived = max(arrived, min(count, made)) }

    mutating func setCopying(_ copying: Entry.Copying, at position: Int) {
        entries[position].copying = copying
    }

    /// The peer has taken copies, and now has so many frames of each channel. A link need not
    /// bring their data again.
    mutating func confirm(_ confirmations: [CopyPacket.Confirmation]) {
        guard !confirmations.isEmpty else { return }
        let counts = Dictionary(confirmations.map { ($0.channel, $0.count) }) { _, later in later }
        for position in entries.indices {
            let entry = entries[position]
            guard entry.copying != .needless, let channel = entry.frame.channel, let count = counts[channel],
                entry.index.precedes(count)
            else { continue }
            entries[position].copying = .needless
            if case .data = entry.frame { replace(at: position, with: .copied(channel)) }
        }
    }

    /// Blanks a channel's data. Its end goes too, lest a replay look complete without the data. So do
    /// its credits, which the peer would count in the data's place, and then take a later copy that
    /// is still on its way.
    mutating func withdraw(_ channel: ChannelID) {
        for position in entries.indices {
            switch entries[position].frame {
            case .data(channel, _), .end(channel), .credit(channel, _): replace(at: position, with: .nothing)
            default: break
            }
        }
    }

    private mutating func replace(at position: Int, with frame: NumberedFrame) {
        claim.bytes -= entries[position].frame.dataBytes
        entries[position].frame = frame
        entries[position].copying = .needless
    }
}

import Model

/// Decides whose frame goes next. Channels take turns, one frame each, and bulk ones yield to the others.
struct FrameScheduler {
    /// After this much has gone ahead of them, bulk channels get a frame, so that they are never starved.
    private static let maxBytesAheadOfBulk = 128 << 10

    /// These come first, and in order, which is how the peer tells a channel that has gone
    /// from one yet to come.
    private var unopened = Queue<Channel>()
    private var urgent = Queue<Channel>()
    private var bulk = Queue<Channel>()
    private var bytesAheadOfBulk = 0

    var count: Int { unopened.count + urgent.count + bulk.count }

    mutating func add(_ channel: Channel) {
        guard !channel.isScheduled else { return }
        channel.isScheduled = true
        if channel.needsOpen {
            unopened.append(channel)
        } else if channel.isBulk {
            bulk.append(channel)
        } else {
            urgent.append(channel)
        }
    }

    mutating func next() -> Channel? {
        let channel =
            unopened.popFirst()
            ?? (bytesAheadOfBulk < Self.maxBytesAheadOfBulk
                ? urgent.popFirst() ?? bulk.popFirst() : bulk.popFirst() ?? urgent.popFirst())
        channel?.isScheduled = false
        return channel
    }

    mutating func noteFrame(of channel: Channel, dataBytes: Int) {
        bytesAheadOfBulk = channel.isBulk || bulk.isEmpty ? 0 : bytesAheadOfBulk + dataBytes
    }

    /// Empties it, and returns the channels that waited, in their order.
    mutating func takeAll() -> [Channel] {
        var all: [Channel] = []
        while let channel = unopened.popFirst() ?? urgent.popFirst() ?? bulk.popFirst() {
            channel.isScheduled = false
            all.append(channel)
        }
        return all
    }
}

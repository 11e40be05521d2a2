import Model

/// The numbered frames that we have sent, kept until the peer acknowledges them.
struct ReplayLog {
    /// At either bound no new frame is made until an acknowledgement arrives.
    private static let maxFrames = 1024
    private static let maxDataBytes = 4 << 20

    private var frames = Queue<NumberedFrame>()
    private(set) var dataBytes = 0
    private(set) var acknowledged: UInt64 = 0
    /// How many of `frames` the active link has been given.
    private var written = 0

    var frameCount: Int { frames.count }
    var isFull: Bool { frames.count >= Self.maxFrames || dataBytes >= Self.maxDataBytes }

    /// Only once `nextToReplay` has run dry.
    mutating func append(_ frame: NumberedFrame) {
        frames.append(frame)
        dataBytes += frame.dataBytes
        written += 1
    }

    mutating func nextToReplay() -> NumberedFrame? {
        guard written < frames.count else { return nil }
        written += 1
        return frames[written - 1]
    }

    mutating func acknowledge(_ count: UInt64) throws(ProtocolViolation) {
        guard count >= acknowledged, count - acknowledged <= frames.count else {
            throw ProtocolViolation("it acknowledged \(count) frames, which it cannot have received")
        }
        while acknowledged < count, let frame = frames.popFirst() {
            dataBytes -= frame.dataBytes
            acknowledged += 1
            written = max(0, written - 1)
        }
    }

    /// Starts a new link after the `count` frames that the peer has.
    mutating func rewind(to count: UInt64) throws(ProtocolViolation) {
        try acknowledge(count)
        written = 0
    }

    /// Blanks a channel's data, and its end too, lest a replay look complete without the data.
    mutating func withdraw(_ channel: ChannelID) {
        for index in frames.indices {
            switch frames[index] {
            case .data(channel, _), .end(channel):
                dataBytes -= frames[index].dataBytes
                frames[index] = .nothing
            default: break
            }
        }
    }
}

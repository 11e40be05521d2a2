/// The lengths of a session's queues, so that a test can hold them against their bounds.
package struct Backlog {
    package let replayFrames: Int
    package let replayBytes: Int
    package let channels: Int
    /// Channels that wait for their turn to send.
    package let scheduled: Int
    /// The most in any one channel.
    package var mostUnframedBytes = 0
    package var mostUnreadMessageBytes = 0

    mutating func include(_ channel: Channel) {
        mostUnframedBytes = max(mostUnframedBytes, channel.unframedBytes)
        guard channel.kind == .storedMessages || channel.kind == .liveMessages else { return }
        mostUnreadMessageBytes = max(mostUnreadMessageBytes, channel.incoming.count)
    }
}

import Model
import Session

/// How much one peer may have us take, hold and do.
package struct Quota: Sendable {
    /// Each message, request, stream and offer is held against a rate.
    package let isMetered: Bool
    /// The size of a message or a request, and how much of its messages may be on the way.
    package let messages: MessageReceiver.Bounds
    package let openRequests: Int
    package let openStreams: Int
    /// It gets no new stream while the daemon has this many, of all peers.
    package let streamsInAll: Int
    package let streamWindow: Int
    /// Files that it is sending or offering.
    package let transfers: Int
    package let heldValues: Int
    package let heldValueBytes: Int
    /// Past this many filters, it is taken to ask for everything.
    package let filters: Int

    /// A metered peer gets this many bytes a second, and each thing counts as at least `leastCost`.
    static let bytesPerSecond = 1 << 20
    static let leastCost = 1 << 10
    /// The cost of asking for a user's attention, which is that of a guest's largest message.
    package static let attentionCost = Limits.guestMessageBytes

    static let trusted = Quota(
        isMetered: false, messages: .trusted, openRequests: 512, openStreams: .max, streamsInAll: .max,
        streamWindow: 1 << 20, transfers: 64, heldValues: Limits.valuesPerWriter,
        heldValueBytes: Limits.valueBytes, filters: Limits.announcedFilters)
    static let guest = Quota(
        isMetered: true, messages: .guest, openRequests: 8, openStreams: 8, streamsInAll: 256,
        streamWindow: Channel.initialCredit, transfers: 8, heldValues: Limits.guestValues,
        heldValueBytes: Limits.guestValueBytes, filters: 64)
}

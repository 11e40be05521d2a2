import Mesh
import Model
import Session

/// One lane on which a peer sends us messages. It lasts for the session, while its channel may be replaced.
final class IncomingLane {
    let peer: Peer
    /// Nil if the peer has no lanes.
    let number: Int?
    private(set) var receiver: MessageReceiver

    private var earlierRefused: UInt64 = 0

    fileprivate init(peer: Peer, number: Int?, receiver: MessageReceiver) {
        self.peer = peer
        self.number = number
        self.receiver = receiver
    }

    /// The highest order that has been refused on any of its channels.
    var lastRefused: UInt64 { max(earlierRefused, receiver.lastRefused) }

    /// A metered peer's come singly, each to be held against its rate.
    func nextBatch(maxBytes: Int, now: Instant) -> ArraySlice<MessageRecord> {
        let quota = peer.quota
        // What a peer wrote just before it was blocked is left unread, and its session is about to end.
        guard peer.standing != .blocked else { return [] }
        return receiver.nextBatch(
            within: quota.messages, topics: peer.topics(for: .sendMessage),
            maxBytes: quota.isMetered ? 0 : maxBytes,
            now: now
        ) { _ = peer.attempt(.sendMessage, on: $0.text) }
    }

    fileprivate func replaceReceiver(with new: MessageReceiver) {
        earlierRefused = lastRefused
        receiver.close()
        receiver = new
    }
}

/// The incoming lanes of all peers, each with the state that its service keeps for it.
final class IncomingLanes<Source: AnyObject> {
    private struct Key: Hashable {
        let kind: Channel.Kind
        let number: Int?
    }

    private var byPeer: [PeerID: [Key: (lane: IncomingLane, source: Source)]] = [:]

    var sources: [Source] { byPeer.values.flatMap(\.values).map(\.source) }

    /// Reads the channel as its lane's, in place of an older one. `onReadable` is called
    /// with the lane's source.
    func accept(
        _ channel: Channel, from peer: Peer, makeSource: (IncomingLane) -> Source,
        onReadable: @escaping (Source) -> Void
    ) {
        let header: Lane?
        do { header = try Lane(header: channel.header) } catch { return channel.abort(.protocolError) }
        let key = Key(kind: channel.kind, number: header?.number)
        let known = byPeer[peer.id]?[key]?.lane
        if known?.receiver.channel.follows(channel) == true { return channel.abort(.cancelled) }
        // Guests cost nothing to make, so their further lanes are the first thing to go when memory is short.
        let cost = peer.quota.isMetered && key.number ?? 0 > 1 ? Channel.initialCredit : 0
        let isOpen = known.map { $0.receiver.channel.failure == nil } ?? false
        guard isOpen || peer.memory.admits(cost, .optional) else { return channel.abort(.busy) }

        let receiver = MessageReceiver(channel: channel, lane: header, baseBytes: cost) {
            [weak self, id = peer.id] in
            if let source = self?.byPeer[id]?[key]?.source { onReadable(source) }
        }
        guard known == nil else { return known?.replaceReceiver(with: receiver) ?? () }
        let lane = IncomingLane(peer: peer, number: key.number, receiver: receiver)
        byPeer[peer.id, default: [:]][key] = (lane, makeSource(lane))
    }

    func sessionEnded(with peer: Peer) { byPeer[peer.id] = nil }
}

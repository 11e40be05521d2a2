internal import ControlClient
internal import ControlProtocol
internal import Model

/// Which stored message a subscription starts with.
#if hasAttribute(nonexhaustive)
    @nonexhaustive
#endif
public enum PeerInboxPosition: Hashable, Sendable {
    /// The next to arrive.
    case now
    /// The one after this `seq`. After 0 comes the oldest.
    case after(Int)
    /// The first that this cursor has not acknowledged. A new cursor starts at the oldest.
    case cursor(String)
}

extension PeerClient {
    /// Follows events: first the present peers and what waits for an answer, and then changes.
    ///
    /// - Parameters:
    ///   - types: The control protocol's names, or prefixes such as `peer.*`. Empty is all but values.
    ///   - topics: Filters, such as `sensors/*`, of which a message must match one. Empty is any topic.
    ///   - peer: Only what concerns this peer.
    ///   - trustedOnly: Leaves out what concerns guests.
    public func events(
        types: [String] = [], topics: [String] = [], from peer: String? = nil, trustedOnly: Bool = false,
        startingAt position: PeerInboxPosition = .now
    ) async throws(PeerError) -> PeerSequence<PeerEvent> {
        try await subscribe(to: types, topics, peer, trustedOnly, position) { $0 }
    }

    /// Follows messages of every delivery, and the files that they announce.
    ///
    /// To see each stored message at least once across crashes, start at a cursor, and call
    /// ``acknowledge(_:cursor:)`` after dealing with each. The filters are those of
    /// ``events(types:topics:from:trustedOnly:startingAt:)``.
    ///
    /// - Parameter onGap: Told when messages were missed, because we read too slowly.
    public func messages(
        topics: [String] = [], from peer: String? = nil, trustedOnly: Bool = false,
        startingAt position: PeerInboxPosition = .now, onGap: (@Sendable (PeerGap) -> Void)? = nil
    ) async throws(PeerError) -> PeerSequence<PeerMessage> {
        try await messages(
            topics: topics, from: peer, trustedOnly: trustedOnly, allowingGuests: false, startingAt: position,
            onGap: onGap)
    }

    /// Follows messages. With `allowingGuests`, guests are told the topics, so that they
    /// can publish to us too.
    public func messages(
        topics: [String] = [], from peer: String? = nil, trustedOnly: Bool = false, allowingGuests: Bool,
        startingAt position: PeerInboxPosition = .now, onGap: (@Sendable (PeerGap) -> Void)? = nil
    ) async throws(PeerError) -> PeerSequence<PeerMessage> {
        try await subscribe(
            to: [EventType.message.rawValue], topics, peer, trustedOnly, position,
            allowsGuests: allowingGuests
        ) { event in
            if case .gap(let gap) = event { onGap?(gap) }
            return if case .message(let message) = event { message } else { nil }
        }
    }

    private func subscribe<Element>(
        to types: [String], _ topics: [String], _ peer: String?, _ trustedOnly: Bool,
        _ position: PeerInboxPosition, allowsGuests: Bool = false,
        picking pick: @escaping @Sendable (PeerEvent) -> Element?
    ) async throws(PeerError) -> PeerSequence<Element> {
        let call = Call(Methods.eventSubscribe) {
            $0.types = types.isEmpty ? nil : types
            $0.topics = topics
            $0.from = peer
            $0.isTrustedOnly = trustedOnly
            $0.allowsGuests = allowsGuests
            if case .after(let seq) = position { $0.after = seq }
            if case .cursor(let name) = position { $0.cursor = Label(unchecked: name) }
        }
        return try await follow(call) { event, _ in pick(try PeerEvent(event)) }
    }
}

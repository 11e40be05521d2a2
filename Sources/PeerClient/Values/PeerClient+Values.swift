internal import ControlClient
internal import ControlProtocol
internal import FoundationEssentials
internal import Model

extension PeerClient {
    /// Sets this machine's lasting value of a key, and returns its version once it is on our disk.
    ///
    /// Trusted peers get it when they can, and keep it while this machine is off.
    ///
    /// - Parameter body: Up to 64 KiB.
    @discardableResult
    public func set(_ key: String, to body: some PeerBody) async throws(PeerError) -> Int {
        let bytes = try body.peerBody.parameter()
        let call = Call(Methods.valueSet) {
            $0.key = key
            $0.body = bytes
        }
        let result = try await shared.call(call, bytes: bytes.count)
        return Int(clamping: try translating { try result.decoded(as: ValueSetReply.self).version })
    }

    /// Sets a value as JSON, for ``PeerValue/decode(_:)``.
    @discardableResult
    public func set(_ key: String, json value: some Encodable) async throws(PeerError) -> Int {
        try await set(key, to: Data(encoding: value))
    }

    /// Drops this machine's lasting value of a key, everywhere. Other writers' values stay.
    public func unset(_ key: String) async throws(PeerError) {
        try await shared.call(Call(Methods.valueUnset) { $0.key = key })
    }

    /// Holds a value for as long as the result is kept, which tells connected peers that
    /// this program is alive.
    ///
    /// - Parameter allowingGuests: Give it to guests too. It may then have 4 KiB at most.
    public func hold(_ key: String, as body: some PeerBody, allowingGuests: Bool = false)
        async throws(PeerError)
        -> PeerHold
    {
        let hold = PeerHold(key: key, allowsGuests: allowingGuests, connection: AsyncConnection(to: address))
        try await hold.update(body)
        return hold
    }

    /// The newest value of a key, among all writers or of one. Nil if there is none.
    public func get(_ key: String, from peer: String? = nil, allowingGuests: Bool = false)
        async throws(PeerError)
        -> PeerValue?
    {
        _ = try translating { try Topic(key: key) }
        return try await values([key], from: peer, newestOnly: true, allowingGuests: allowingGuests).first
    }

    /// Every writer's values, in the order of their keys and with the newest of a key first.
    ///
    /// - Parameters:
    ///   - keys: Filters, such as `status/*`, of which a key must match one. Empty is any key.
    ///   - allowingGuests: Also the values that guests hold.
    public func values(
        _ keys: [String] = [], from peer: String? = nil, newestOnly: Bool = false,
        allowingGuests: Bool = false
    ) async throws(PeerError) -> [PeerValue] {
        let connection = AsyncConnection(to: address)
        var paging = ValuePaging(
            ValueListParameters {
                $0.keys = keys
                $0.from = peer
                $0.isNewestOnly = newestOnly
                $0.allowsGuests = allowingGuests
            }, keep: { value, _ in PeerValue(value) })
        while let call = paging.nextCall {
            let page = try await connection.call(call)
            try translating { try paging.take(page) }
        }
        return paging.values
    }

    /// Follows values: first the present ones, and then changes. A reader that falls far behind
    /// skips to the newest.
    ///
    /// - Parameter onGap: Told if we were so far behind that some values went unreported. ``values(_:from:newestOnly:allowingGuests:)``
    ///   then shows which are left.
    public func valueChanges(
        _ keys: [String] = [], from peer: String? = nil, allowingGuests: Bool = false,
        onGap: (@Sendable (PeerGap) -> Void)? = nil
    ) async throws(PeerError) -> PeerSequence<PeerValueChange> {
        let call = Call(Methods.eventSubscribe) {
            $0.types = [EventType.value.rawValue]
            $0.topics = keys
            $0.from = peer
            $0.allowsGuests = allowingGuests
        }
        return try await follow(call) { event, _ in
            switch try PeerEvent(event) {
            case .value(let change): return change
            case .gap(let gap): onGap?(gap)
            default: break
            }
            return nil
        }
    }
}

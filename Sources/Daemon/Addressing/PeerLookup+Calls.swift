import Model

extension PeerLookup {
    /// Runs `body` once the peer is connected, or else fails the call.
    func connect(_ query: String, for call: Call, timeout: Duration, then body: @escaping (Peer) -> Void) {
        let search = find(query, need: .connection, timeout: timeout) { result in
            if let peer = call.value(of: result.mapError(\.error)) { body(peer) }
        }
        call.atEnd(search.cancel)
    }
}

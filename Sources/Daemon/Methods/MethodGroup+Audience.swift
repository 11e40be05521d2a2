import ControlProtocol
import Model

extension MethodGroup {
    /// Each listener keeps its own set.
    private static var maxNamedPeers: Int { 256 }

    /// Reads `guests` and `from`, has `start` listen, and answers the call with the keys that `from` named.
    /// Those are settled here once, so a peer that takes one of the names later gains nothing by it.
    func listen(for call: Call, start: @escaping (Audience, ControlConnection) throws(PeerError) -> Void)
        throws(PeerError)
    {
        let allowsGuests: Bool = try call.params.optional("guests") ?? false
        let queries: [String]? = try call.params.optional("from")
        guard (1...Self.maxNamedPeers).contains(queries?.count ?? 1) else {
            throw .invalid("\"from\" takes 1 to \(Self.maxNamedPeers) peers; leave it out for any peer")
        }
        waitForNames(queries ?? [], for: call) { [lookup] in
            guard let connection = call.connection else { return }
            do throws(PeerError) {
                let peers = try queries?.map { query throws(PeerError) in try lookup.sender(query) }
                try start(Audience(allowsGuests: allowsGuests, peers: peers.map { Set($0) }), connection)
                call.reply(peers.map { ["from": $0] } ?? [:])
            } catch {
                call.fail(error)
            }
        }
    }

    /// Gives names that nobody has yet the usual time to appear, and pins them. A failure is no verdict,
    /// since a peer that is away, or whose name another has taken, still has its key.
    private func waitForNames(_ queries: [String], for call: Call, then completion: @escaping () -> Void) {
        let names = queries.filter { PeerID($0) == nil }
        guard !names.isEmpty else { return completion() }
        var remaining = names.count
        for name in names {
            let search = lookup.find(name, need: .record, timeout: Limits.unseenPeerWait) { _ in
                remaining -= 1
                if remaining == 0 { completion() }
            }
            call.atEnd(search.cancel)
        }
    }
}

import ControlProtocol
import Exchanges
import Mesh
import Model

extension MethodGroup {
    /// Each listener keeps its own set.
    private static var maxNamedPeers: Int { 256 }

    /// Has `start` listen, and answers the call with the keys that `from` named. Those are settled here once,
    /// so a peer that takes one of the names later gains nothing by it.
    func listen(
        to audience: AudienceParameters, for call: Call<ListenReply>,
        start: @escaping (Audience, ControlConnection) throws -> Void
    ) throws(PeerError) {
        guard (1...Self.maxNamedPeers).contains(audience.from?.count ?? 1) else {
            throw .invalid("\"from\" takes 1 to \(Self.maxNamedPeers) peers; leave it out for any peer")
        }
        guard audience.roles.count <= Self.maxNamedPeers else {
            throw .invalid("\"roles\" takes up to \(Self.maxNamedPeers) roles")
        }
        waitForNames(audience.from ?? [], for: call) { [lookup] in
            guard let connection = call.connection else { return }
            do {
                let peers = try audience.from?.map { try lookup.id(of: $0) }
                try start(
                    Audience(
                        allowsGuests: audience.allowsGuests, peers: peers.map { Set($0) },
                        roles: audience.roles), connection)
                connection.isListening = true
                call.reply { $0.from = peers }
            } catch {
                call.fail(error)
            }
        }
    }

    /// Gives names that nobody has yet the usual time to appear, and pins them. A failure decides nothing,
    /// since a peer that is away, or whose name another has taken, still has its key.
    private func waitForNames(_ queries: [String], for call: AnyCall, then completion: @escaping () -> Void) {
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

import Model
import Routing
import Session

/// Reads the routes that trusted neighbours offer, and keeps each peer's `routes` true.
final class RouteListener: Service {
    /// How many ways to one peer are tried.
    private static let routesPerPeer = 4

    let channelKinds = [Channel.Kind.routes]

    private let roster: Roster
    private var table = RouteTable()
    private var channels: [PeerID: Channel] = [:]
    private var usable: Set<PeerID> = []
    /// The routes to this peer may have changed.
    var onChange: ((PeerID) -> Void)?

    init(roster: Roster) { self.roster = roster }

    func handle(_ event: PeerEvent, of peer: Peer) { if case .changed = event { read(from: peer) } }

    func routes(to id: PeerID) -> [Route] { table.routes(to: id, through: usable.contains) }

    func accept(_ channel: Channel, from peer: Peer) {
        close(peer.id)
        channels[peer.id] = channel
        channel.onChange = { [weak self, weak peer] in if let peer { self?.read(from: peer) } }
    }

    /// A guest's offers stay in their channel, where its credit bounds them, in case it comes to be trusted.
    private func read(from peer: Peer) {
        guard let channel = channels[peer.id] else { return }
        guard channel.failure == nil, !channel.hasPeerEnded else { return close(peer.id) }
        var changed: Set<PeerID> = []
        if peer.isNeighbour != usable.contains(peer.id) {
            usable.formSymmetricDifference([peer.id])
            changed = table.destinations(through: peer.id)
        }
        defer { changed.forEach(publish) }
        guard peer.isNeighbour else { return }
        var reader = ByteReader(channel.incoming)
        do {
            while let update = try RouteUpdate.read(from: &reader) {
                table.apply(update, from: peer.id, own: roster.localPeer.id)
                changed.insert(update.destination)
            }
            channel.consume(channel.incoming.count - reader.rest.count)
        } catch {
            peer.log(.warning, "dropped the routes of \(peer.label): \(error)")
            close(peer.id, reason: .protocolError)
        }
    }

    private func close(_ id: PeerID, reason: PeerError.Name = .cancelled) {
        channels.removeValue(forKey: id)?.abort(reason)
        usable.remove(id)
        let lost = table.destinations(through: id)
        table.forget(id)
        lost.forEach(publish)
    }

    private func publish(_ id: PeerID) {
        let best = Array(routes(to: id).prefix(Self.routesPerPeer))
        (best.isEmpty ? roster.peers[id] : roster.peer(id))?.routes = best
        onChange?(id)
    }
}

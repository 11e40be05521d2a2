import Links
import Model
import Routing
import Session

/// Relayed links: opens ours, takes those that end here, and with `Relay=yes` passes on the others.
package final class Relays: Service {
    private static let maxCircuits = 512
    private static let maxCircuitsPerNeighbour = 256

    /// Someone else's link, on its way through. Its bytes are the two ends' own TLS.
    private final class Circuit {
        let request: RelayRequest
        let from: (peer: Peer, channel: Channel)
        let to: (peer: Peer, channel: Channel)

        init(_ request: RelayRequest, from: (Peer, Channel), to: (Peer, Channel)) {
            self.request = request
            self.from = from
            self.to = to
        }
    }

    private struct End { weak var carrier: ChannelCarrier? }

    package let channelKinds = [Channel.Kind.relay]
    package private(set) var bytesCarried: Int64 = 0

    private let localPeer: LocalPeer
    private let roster: Roster
    private let acceptor: HandshakeAcceptor
    private var circuits: [Circuit] = []
    private var ends: [End] = []

    init(roster: Roster, acceptor: HandshakeAcceptor) {
        self.roster = roster
        self.acceptor = acceptor
        localPeer = roster.localPeer
        localPeer.dialRelay = { [weak self] in self?.dial($0) }
    }

    package var circuitCount: Int { circuits.count }

    package func accept(_ channel: Channel, from peer: Peer) {
        guard peer.isNeighbour else {
            return channel.abort(peer.isRelayable ? .peerUnreachable : .notTrusted)
        }
        guard let request = RelayRequest(header: channel.header, from: peer.id, to: localPeer.id) else {
            return channel.abort(.protocolError)
        }
        guard let nextID = request.hop(after: localPeer.id) else {
            return acceptor.accept(
                makeEnd(channel, at: peer), from: .relay(request.path.dropLast().reversed()))
        }
        if let objection = objection(to: request) { return channel.abort(objection) }
        guard circuits.count < Self.maxCircuits,
            circuits.count(where: { $0.from.peer === peer }) < Self.maxCircuitsPerNeighbour
        else { return channel.abort(.busy) }
        guard let (next, onward) = open(request, through: nextID) else {
            return channel.abort(.peerUnreachable)
        }

        let circuit = Circuit(request, from: (peer, channel), to: (next, onward))
        circuits.append(circuit)
        for each in [channel, onward] {
            each.prepareForRelaying { [weak self, weak circuit] in if let circuit { self?.advance(circuit) } }
        }
    }

    private func dial(_ path: [PeerID]) -> (any Carrier)? {
        open(RelayRequest(path: [localPeer.id] + path), through: path[0]).map { makeEnd($1, at: $0) }
    }

    private func open(_ request: RelayRequest, through id: PeerID) -> (Peer, Channel)? {
        guard let peer = roster.peers[id], peer.isNeighbour else { return nil }
        return peer.multiplexer.map { (peer, $0.open(.relay, header: request.header)) }
    }

    private func makeEnd(_ channel: Channel, at neighbour: Peer) -> ChannelCarrier {
        let carrier = ChannelCarrier(channel, neighbour: neighbour)
        ends.removeAll { $0.carrier == nil }
        ends.append(End(carrier: carrier))
        return carrier
    }

    /// The dialler's `Handshake` checks that the key which answers is the one that the path names.
    private func objection(to request: RelayRequest) -> PeerError.Name? {
        roster.policy.objection(
            toRelayingBetween: [request.path.first, request.path.last].map {
                $0.flatMap { roster.peers[$0]?.subject }
            })
    }

    /// A hop's session would wait out `Grace` for its link. The ends do better to look for
    /// another way at once.
    package func handle(_ event: PeerEvent, of peer: Peer) {
        guard case .changed = event else { return }
        for circuit in circuits where circuit.request.path.contains(peer.id) {
            let isWhole = circuit.from.peer.isNeighbour && circuit.to.peer.isNeighbour
            if let reason = objection(to: circuit.request) ?? (isWhole ? nil : .peerUnreachable) {
                close(circuit, reason: reason)
            }
        }
        guard !ends.isEmpty, !peer.isNeighbour else { return }
        for end in ends where end.carrier?.neighbour === peer { end.carrier?.sever() }
    }

    /// Takes from each side only what the other has room for, so credit slows the sender
    /// to the reader's pace.
    private func advance(_ circuit: Circuit) {
        let (from, to) = (circuit.from.channel, circuit.to.channel)
        for (source, sink) in [(from, to), (to, from)] {
            let count = min(source.incoming.count, sink.room)
            sink.write(source.incoming.prefix(count))
            source.consume(count)
            bytesCarried += Int64(count)
        }
        if let ended = [from, to].first(where: {
            $0.failure != nil || ($0.hasPeerEnded && $0.incoming.isEmpty)
        }) {
            close(circuit, reason: ended.failure ?? .cancelled)
        }
    }

    /// A side that ended cleanly has said goodbye, and the other is left time to hear it.
    private func close(_ circuit: Circuit, reason: PeerError.Name) {
        circuits.removeAll { $0 === circuit }
        let (from, to) = (circuit.from.channel, circuit.to.channel)
        let goodbyes = [(from, to), (to, from)].filter { $0.0.hasPeerEnded }
        for (source, sink) in goodbyes { sink.write(source.incoming) }

        for channel in [from, to] {
            if goodbyes.contains(where: { $0.1 === channel }) {
                channel.endGently(on: localPeer.runtime.loop)
            } else {
                channel.abort(reason)
            }
        }
    }
}

import Links
import Model
import Runtime
import Security
import Session

package protocol DatagramUser: AnyObject {
    func receive(unreliable message: Message, from peer: Peer)
    /// The message cannot go as a datagram.
    func sendOnLink(_ message: Message, to peer: Peer, expiry: Instant?)
}

/// Keeps each session's UDP path. It carries unreliable messages, where those pass and fit, and
/// the session's copies.
package final class Datagrams: Service {
    private static let maxHeld = 1024

    private final class Route {
        let flow: DatagramFlow
        var path = DatagramPath()
        /// Messages that wait for the first answer to a probe.
        var held: [(message: Message, expiry: Instant?)] = []
        var timer: Timer?
        var peer: Peer { flow.peer }
        var hasLink: Bool { peer.activeLink?.link === flow.link }

        init(_ flow: DatagramFlow) { self.flow = flow }
    }

    package weak var user: (any DatagramUser)?

    private let localPeer: LocalPeer
    private let runtime: Runtime
    private let listener: Listener
    private var routes: [PeerID: Route] = [:]
    private var byTag: [UInt64: Route] = [:]

    init(localPeer: LocalPeer, listener: Listener) {
        self.localPeer = localPeer
        self.listener = listener
        runtime = localPeer.runtime
        listener.onDatagram = { [weak self] in self?.receive($0) }
    }

    package func handle(_ event: PeerEvent, of peer: Peer) {
        switch event {
        case .linkActivated, .sessionEnded, .removed: follow(peer)
        case .linkLost:
            peer.driver.copies?.linkLost()
            routes[peer.id]?.held = []
        // The answer also comes on the link, for when UDP passes only one way.
        case .probeAnswered: probeAnswered(by: peer)
        default: break
        }
    }

    /// It is dropped, here or there, if it cannot be handed over by `expiry`.
    package func send(_ message: Message, to peer: Peer, expiry: Instant?) {
        guard let route = routes[peer.id], route.hasLink, route.held.count < Self.maxHeld,
            message.body.count < DatagramFlow.maxDatagramBytes,
            Datagram.message(message).encoded.count <= route.flow.plaintextRoom
        else { return user?.sendOnLink(message, to: peer, expiry: expiry) ?? () }
        route.held.append((message, expiry))
        advance(route)
    }

    /// Tests whether the packets that were being lost on the way to the peer now arrive, which costs no link.
    package func probeMTU(to peer: Peer) {
        guard let flow = routes[peer.id]?.flow, peer.supports(.sizeProbes),
            let lost = localPeer.pathMTUs[flow.address].lost,
            // The kernel would send a larger one in fragments, and those prove nothing.
            lost <= flow.link.interface.flatMap({ localPeer.interfaces[$0]?.mtu }) ?? 0
        else { return }
        flow.transmit(.sizeProbe(bytes: UInt16(clamping: lost - flow.overheadBytes)))
    }

    private func probeAnswered(by peer: Peer) {
        guard let route = routes[peer.id] else { return }
        route.path.answered(now: runtime.now)
        if !route.held.isEmpty { advance(route) }
    }

    private func follow(_ peer: Peer) {
        if let old = routes.removeValue(forKey: peer.id) {
            byTag[old.flow.tag] = nil
            for (message, expiry) in old.held { user?.sendOnLink(message, to: peer, expiry: expiry) }
        }
        guard let flow = DatagramFlow(to: peer, through: listener), let multiplexer = peer.multiplexer else {
            peer.driver.copies = nil
            return
        }
        let route = Route(flow)
        route.timer = Timer(on: runtime.loop) { [weak self, weak route] in
            if let route { self?.advance(route) }
        }
        routes[peer.id] = route
        byTag[flow.tag] = route
        peer.driver.copies = CopyDriver(
            multiplexer, on: flow.link, of: peer.driver, sink: flow, loop: runtime.loop)
    }

    private func advance(_ route: Route) {
        let now = runtime.now
        if route.path.shouldProbe(now: now) { route.flow.transmit(.probe) }
        let way = route.path.route(now: now)
        guard way != .hold else {
            return route.timer?.fire(noLaterThan: now + DatagramPath.probeInterval) ?? ()
        }
        route.timer?.fire(at: nil)
        let clock = route.peer.multiplexer.flatMap { $0.features.contains(.lanes) ? $0 : nil }
        for (message, expiry) in route.held where expiry.map({ now < $0 }) ?? true {
            if way == .datagram {
                route.flow.transmit(.message(message, deadline: expiry.flatMap { clock?.time(at: $0) }))
            } else {
                user?.sendOnLink(message, to: route.peer, expiry: expiry)
            }
        }
        route.held = []
    }

    private func receive(_ packet: [UInt8]) {
        guard let flow = DatagramSeal.tag(of: packet).flatMap({ byTag[$0]?.flow }),
            let copies = flow.peer.driver.copies, !copies.multiplexer.hasEnded
        else { return }
        switch flow.open(packet) {
        case .probe:
            flow.transmit(.answer)
            flow.peer.answerProbe()
        case .answer: probeAnswered(by: flow.peer)
        case .message(let message, let deadline):
            if let deadline, copies.multiplexer.hasPassed(deadline, now: runtime.now) { return }
            user?.receive(unreliable: message, from: flow.peer)
        case .sizeProbe(let bytes): flow.transmit(.sizeAnswer(bytes: bytes))
        case .sizeAnswer(let bytes):
            localPeer.pathMTUs[flow.address].arrived(packetBytes: Int(bytes) + flow.overheadBytes)
        case .copies(let packet): copies.receive(packet)
        case nil: break
        }
    }
}

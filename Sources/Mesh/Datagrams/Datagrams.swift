import Links
import Model
import Runtime
import Security
import Session

package protocol DatagramUser: AnyObject {
    func receive(unreliable message: Message, from peer: Peer)
    /// The message cannot go as a datagram.
    func sendOnLink(_ message: Message, to peer: Peer)
}

/// Carries unreliable messages as sealed UDP datagrams, where those pass and fit.
package final class Datagrams: Service {
    /// What IPv6 carries on any link without fragments.
    private static let maxDatagramBytes = 1232
    private static let maxHeld = 1024

    /// The datagrams of one link.
    private final class Flow {
        let peer: Peer
        let link: Link
        let sealer: DatagramSeal
        let opener: DatagramSeal
        var window = ReplayWindow()
        var path = DatagramPath()
        /// Messages that wait for the first answer to a probe.
        var held: [Message] = []
        var timer: Timer?

        init(peer: Peer, link: Link, binding: LinkBinding) throws {
            self.peer = peer
            self.link = link
            sealer = try DatagramSeal(binding, fromDialler: link.isOutgoing, isSealing: true)
            opener = try DatagramSeal(binding, fromDialler: !link.isOutgoing, isSealing: false)
        }
    }

    package weak var user: (any DatagramUser)?

    private let localPeer: LocalPeer
    private let runtime: Runtime
    private let listener: Listener
    private var flows: [PeerID: Flow] = [:]
    private var byTag: [UInt64: Flow] = [:]

    init(localPeer: LocalPeer, listener: Listener) {
        self.localPeer = localPeer
        self.listener = listener
        runtime = localPeer.runtime
        listener.onDatagram = { [weak self] in self?.receive($0) }
    }

    package func handle(_ event: PeerEvent, of peer: Peer) {
        switch event {
        case .linkActivated, .linkLost: follow(peer)
        // The answer also comes on the link, for when UDP passes only one way.
        case .probeAnswered: probeAnswered(by: peer)
        default: break
        }
    }

    package func send(_ message: Message, to peer: Peer) {
        guard let flow = flows[peer.id], message.body.count < Self.maxDatagramBytes,
            Datagram.message(message).encoded.count <= plaintextRoom(on: flow)
        else { return sendOnLink(message, to: peer) }
        if flow.held.count < Self.maxHeld { flow.held.append(message) } else { sendOnLink(message, to: peer) }
        advance(flow)
    }

    private func probeAnswered(by peer: Peer) {
        guard let flow = flows[peer.id] else { return }
        flow.path.answered(now: runtime.now)
        if !flow.held.isEmpty { advance(flow) }
    }

    /// Tests whether the packets that were being lost on the way to the peer now arrive, which costs no link.
    package func probeMTU(to peer: Peer) {
        guard let flow = flows[peer.id], peer.supports(.sizeProbes),
            let address = flow.link.remote.endpoint?.address, let lost = localPeer.pathMTUs[address].lost,
            // The kernel would send a larger one in fragments, and those prove nothing.
            lost <= flow.link.interface.flatMap({ localPeer.interfaces[$0]?.mtu }) ?? 0
        else { return }
        transmit(.sizeProbe(bytes: UInt16(clamping: lost - Self.overheadBytes(to: address))), on: flow)
    }

    /// The headers of IP and UDP, and the seal.
    private static func overheadBytes(to address: IPAddress) -> Int {
        address.family.headerBytes + 8 + DatagramSeal.overheadBytes
    }

    private func plaintextRoom(on flow: Flow) -> Int {
        let usual = Self.maxDatagramBytes - DatagramSeal.overheadBytes
        guard let address = flow.link.remote.endpoint?.address, let limit = localPeer.pathMTUs[address].limit
        else {
            return usual
        }
        return min(usual, limit - Self.overheadBytes(to: address))
    }

    private func follow(_ peer: Peer) {
        if let old = flows.removeValue(forKey: peer.id) {
            byTag[old.opener.tag] = nil
            for message in old.held { sendOnLink(message, to: peer) }
        }
        guard let link = peer.activeLink?.link, link.remote.kind == .ip, let binding = link.binding,
            let flow = try? Flow(peer: peer, link: link, binding: binding)
        else { return }
        flow.timer = Timer(on: runtime.loop) { [weak self, weak flow] in if let flow { self?.advance(flow) } }
        flows[peer.id] = flow
        byTag[flow.opener.tag] = flow
    }

    private func advance(_ flow: Flow) {
        let now = runtime.now
        if flow.path.shouldProbe(now: now) { transmit(.probe, on: flow) }
        let route = flow.path.route(now: now)
        guard route != .hold else {
            return flow.timer?.fire(noLaterThan: now + DatagramPath.probeInterval) ?? ()
        }
        flow.timer?.fire(at: nil)
        for message in flow.held {
            if route == .datagram {
                transmit(.message(message), on: flow)
            } else {
                sendOnLink(message, to: flow.peer)
            }
        }
        flow.held = []
    }

    private func transmit(_ datagram: Datagram, on flow: Flow) {
        guard let endpoint = flow.peer.activeLink?.listeningAddress?.endpoint,
            let packet = flow.sealer.seal(datagram.encoded)
        else { return }
        listener.send(packet, to: endpoint, interface: flow.link.interface)
    }

    private func sendOnLink(_ message: Message, to peer: Peer) { user?.sendOnLink(message, to: peer) }

    private func receive(_ packet: [UInt8]) {
        guard let flow = DatagramSeal.tag(of: packet).flatMap({ byTag[$0] }),
            let (counter, plaintext) = flow.opener.open(packet),
            flow.window.accept(counter)
        else { return }
        switch Datagram(plaintext) {
        case .probe:
            transmit(.answer, on: flow)
            flow.peer.answerProbe()
        case .answer: probeAnswered(by: flow.peer)
        case .message(let message): user?.receive(unreliable: message, from: flow.peer)
        case .sizeProbe(let bytes): transmit(.sizeAnswer(bytes: bytes), on: flow)
        case .sizeAnswer(let bytes):
            guard let address = flow.link.remote.endpoint?.address else { return }
            localPeer.pathMTUs[address].arrived(packetBytes: Int(bytes) + Self.overheadBytes(to: address))
        case nil: break
        }
    }
}

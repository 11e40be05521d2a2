import Model
import Security
import Session
import Systemd

/// Unreliable messages: sealed UDP datagrams where those pass and fit, and otherwise the link.
final class DatagramService {
    /// What IPv6 carries on any link without fragments.
    private static let maxDatagramBytes = 1232
    private static let maxHeld = 1024
    /// With more than this waiting, the link is busy and a message is dropped.
    private static let maxLinkBytes = 1 << 20
    private static let linkLifetime = Duration.seconds(10)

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
            (self.peer, self.link) = (peer, link)
            sealer = try DatagramSeal(binding, fromDialler: link.isOutgoing, isSealing: true)
            opener = try DatagramSeal(binding, fromDialler: !link.isOutgoing, isSealing: false)
        }
    }

    private let node: Node
    private let listener: Listener
    private let lanes: Lanes
    private let live: LiveService
    private var flows: [PeerID: Flow] = [:]
    private var byTag: [UInt64: Flow] = [:]

    init(node: Node, roster: Roster, listener: Listener, lanes: Lanes, live: LiveService) {
        (self.node, self.listener, self.lanes, self.live) = (node, listener, lanes, live)
        listener.onDatagram = { [unowned self] in receive($0) }
        roster.linkObservers.append { [unowned self] in follow($0) }
        roster.changeObservers.append { [unowned self] in if !$0.isConnected { follow($0) } }
    }

    func send(_ message: Message, to peer: Peer) {
        guard let flow = flows[peer.id], message.body.count < Self.maxDatagramBytes,
            Datagram.message(message).encoded.count <= plaintextRoom(on: flow)
        else { return sendOnLink(message, to: peer) }
        if flow.held.count < Self.maxHeld { flow.held.append(message) } else { sendOnLink(message, to: peer) }
        advance(flow)
    }

    /// The peer's other word that our probe arrived, for when UDP passes only one way.
    func probeAnswered(by peer: Peer) {
        guard let flow = flows[peer.id] else { return }
        flow.path.answered(now: node.now)
        if !flow.held.isEmpty { advance(flow) }
    }

    /// Tests whether the packets that were being lost on the way to the peer now arrive, which costs no link.
    func probeMTU(to peer: Peer) {
        guard let flow = flows[peer.id], peer.driver.activeLink?.hello.has(.sizeProbes) == true,
            let address = flow.link.remote.endpoint?.address, let lost = node.pathMTUs[address].lost,
            // The kernel would send a larger one in fragments, and those prove nothing.
            lost <= flow.link.interface.flatMap({ node.interfaces[$0]?.mtu }) ?? 0
        else { return }
        transmit(.sizeProbe(bytes: UInt16(clamping: lost - Self.overheadBytes(to: address))), on: flow)
    }

    /// The headers of IP and UDP, and the seal.
    private static func overheadBytes(to address: IPAddress) -> Int {
        address.family.headerBytes + 8 + DatagramSeal.overheadBytes
    }

    private func plaintextRoom(on flow: Flow) -> Int {
        let usual = Self.maxDatagramBytes - DatagramSeal.overheadBytes
        guard let address = flow.link.remote.endpoint?.address, let limit = node.pathMTUs[address].limit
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
        guard let link = peer.driver.activeLink?.link, link.remote.kind == .ip, let binding = link.binding,
            let flow = try? Flow(peer: peer, link: link, binding: binding)
        else { return }
        flow.timer = Timer(on: node.loop) { [unowned self, unowned flow] in advance(flow) }
        (flows[peer.id], byTag[flow.opener.tag]) = (flow, flow)
    }

    private func advance(_ flow: Flow) {
        let now = node.now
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
        guard let endpoint = flow.peer.driver.activeLink?.listeningAddress?.endpoint,
            let packet = flow.sealer.seal(datagram.encoded)
        else { return }
        listener.send(packet, to: endpoint, interface: flow.link.interface)
    }

    private func sendOnLink(_ message: Message, to peer: Peer) {
        guard peer.isConnected, case let lane = lanes[peer, .unreliableMessages],
            lane.pendingBytes < Self.maxLinkBytes
        else { return }
        lane.send(lanes.record(message), deadline: node.now + Self.linkLifetime, isAwaited: false) { _ in }
    }

    private func receive(_ packet: [UInt8]) {
        guard let flow = DatagramSeal.tag(of: packet).flatMap({ byTag[$0] }),
            let (counter, plaintext) = flow.opener.open(packet),
            flow.window.accept(counter)
        else { return }
        switch Datagram(plaintext) {
        case .probe:
            transmit(.answer, on: flow)
            flow.peer.session.answerProbe()
        case .answer: probeAnswered(by: flow.peer)
        case .message(let message): live.receive(unreliable: message, from: flow.peer)
        case .sizeProbe(let bytes): transmit(.sizeAnswer(bytes: bytes), on: flow)
        case .sizeAnswer(let bytes):
            guard let address = flow.link.remote.endpoint?.address else { return }
            node.pathMTUs[address].arrived(packetBytes: Int(bytes) + Self.overheadBytes(to: address))
        case nil: break
        }
    }
}

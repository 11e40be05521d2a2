import Model
import Security
import Session
import Systemd

/// What a link reports to whoever holds it.
protocol LinkDelegate: AnyObject {
    /// The carrier has connected. Only for a link that we dialled.
    func linkAnswered(_ link: Link)
    /// TLS has proved the other side's key.
    func link(_ link: Link, proved peer: PeerID)
    func link(_ link: Link, received frame: Frame)
    /// Bytes have come, whole frames or not. Those frames have been reported.
    func linkHeardBytes(_ link: Link)
    /// The frames of one read have all been reported, or those of one write all taken.
    func linkIsIdle(_ link: Link)
    /// The link is closed.
    func link(_ link: Link, failed failure: LinkFailure)
    /// Frames to send, asked for when the carrier has room.
    func output(for link: Link, limit: Int) -> [UInt8]
}

extension LinkDelegate {
    func linkAnswered(_ link: Link) {}
    func link(_ link: Link, proved peer: PeerID) {}
    func linkHeardBytes(_ link: Link) {}
    func linkIsIdle(_ link: Link) {}
    func output(for link: Link, limit: Int) -> [UInt8] { [] }
}

/// Frames, over TLS, over a carrier.
final class Link {
    private static let writesPerTurn = 8

    /// Unique while the process runs, and rising.
    let id: LinkID
    let remote: LinkAddress
    let local: Endpoint?
    /// The index of the interface that had `local` when the link was made.
    let interface: Int?
    let isOutgoing: Bool
    /// Who we were when the link was made.
    let ownID: PeerID
    /// Set once TLS has proved the other side's key.
    private(set) var binding: LinkBinding?
    weak var delegate: (any LinkDelegate)?
    let node: Node

    private var carrier: (any Carrier)?
    private var tls: TLSStream?
    private var decoder = FrameDecoder()
    private var unsent = ByteQueue()
    private lazy var flushTask = CoalescedTask(loop: node.loop) { [unowned self] in flushNow() }

    convenience init(dialling address: LinkAddress, node: Node) throws {
        self.init(try node.carriers.dial(address, node: node), remote: address, isOutgoing: true, node: node)
    }

    convenience init(accepted carrier: any Carrier, from remote: LinkAddress, node: Node) throws {
        self.init(carrier, remote: remote, isOutgoing: false, node: node)
        tls = try TLSStream(context: node.tls, isClient: false)
    }

    private init(_ carrier: any Carrier, remote: LinkAddress, isOutgoing: Bool, node: Node) {
        (self.carrier, self.remote, self.node, id) = (carrier, remote, node, node.nextLinkID())
        (local, self.isOutgoing, ownID) = (carrier.local, isOutgoing, node.id)
        interface = local.flatMap(node.interfaces.owner)?.index
        carrier.onReady = { [weak self] hasInput in self?.attempt { try self?.handle(hasInput: hasInput) } }
        carrier.onFailure = { [weak self] in self?.fail($0) }
    }

    /// The delegate has new output.
    func wake() { flushTask.schedule() }

    /// Sends what the carrier has room for, without waiting for the end of the event.
    func flushNow() { attempt(flush) }

    /// Goes ahead of the delegate's output.
    func send(_ frame: Frame) { send(encoded: frame.encoded) }

    /// Gives the carrier a full-sized packet to send, if it is in doubt whether those arrive. Only after the hellos.
    func startTrial() {
        if let bytes = carrier?.trialBytes { send(encoded: Frame.padding(bytes: bytes)) }
    }

    /// With a reason, the peer is told it. Without, whatever is unsent is thrown away.
    func close(reason: PeerError.Name? = nil) {
        guard let carrier = carrier.take() else { return }
        delegate = nil
        guard let reason, let tls, tls.peer != nil, (try? tls.send(Frame.close(reason).encoded)) != nil else {
            return carrier.close(lastWords: nil)
        }
        tls.end()
        unsent.append(tls.takeOutput())
        carrier.close(lastWords: unsent)
    }

    func retune() { carrier?.retune() }

    private func send(encoded frame: [UInt8]) {
        // A failure shows in the flush.
        try? tls?.send(frame)
        wake()
    }

    private func handle(hasInput: Bool) throws {
        guard let carrier else { return }
        if let tls {
            if hasInput { try read(from: carrier, through: tls) }
        } else {
            try carrier.checkConnected()
            tls = try TLSStream(context: node.tls, isClient: true)
            delegate?.linkAnswered(self)
        }
        wake()
    }

    private func read(from carrier: any Carrier, through tls: TLSStream) throws {
        guard let ciphertext = try carrier.read() else { return }
        // A relayed link's bytes are counted on the link that carries them.
        if remote.kind != .relay { node.counters.bytesReceived += Int64(ciphertext.count) }
        decoder.append(try tls.receive(ciphertext))
        if binding == nil, let peer = tls.peer {
            binding = try tls.binding(own: node.id)
            delegate?.link(self, proved: peer)
        }
        while self.carrier != nil, let frame = try decoder.next() { delegate?.link(self, received: frame) }
        if !ciphertext.isEmpty { delegate?.linkHeardBytes(self) }
        delegate?.linkIsIdle(self)
        if ciphertext.isEmpty || tls.hasEnded { throw LinkFailure.closed }
    }

    private func flush() throws {
        guard let tls else { return }
        for _ in 0..<Self.writesPerTurn {
            guard let carrier else { return }
            if unsent.isEmpty {
                try tls.send(delegate?.output(for: self, limit: carrier.writeBytes) ?? [])
                unsent.append(tls.takeOutput())
                guard !unsent.isEmpty else { return carrier.awaitRoom(false) }
            }
            let count = try carrier.send(unsent.bytes)
            unsent.consume(count)
            if remote.kind != .relay { node.counters.bytesSent += Int64(count) }
            delegate?.linkIsIdle(self)
            if !unsent.isEmpty { break }
        }
        carrier?.awaitRoom(true)
    }

    private func attempt(_ work: () throws -> Void) {
        do {
            try work()
        } catch {
            fail(LinkFailure(error))
        }
    }

    private func fail(_ failure: LinkFailure) {
        let delegate = delegate
        switch failure {
        case .violation: close(reason: .protocolError)
        case .security:
            // The alert, so that the other side can say what was wrong.
            if let alert = tls?.takeOutput() { _ = try? carrier?.send(alert[...]) }
            carrier.take()?.close(lastWords: ByteQueue())
            self.delegate = nil
        default: close()
        }
        delegate?.link(self, failed: failure)
    }
}

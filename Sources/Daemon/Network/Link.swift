import Linux
import Model
import Security
import Session
import Systemd

/// What a link reports to whoever holds it.
protocol LinkDelegate: AnyObject {
    /// TCP has connected. Only for a link that we dialled.
    func linkAnswered(_ link: Link)
    /// TLS has proved the other side's key.
    func link(_ link: Link, proved peer: PeerID)
    func link(_ link: Link, received frame: Frame)
    /// The frames of one read have all been reported, or those of one write all taken.
    func linkIsIdle(_ link: Link)
    /// The link is closed.
    func link(_ link: Link, failed failure: LinkFailure)
    /// Frames to send, asked for when the socket has room.
    func output(for link: Link, limit: Int) -> [UInt8]
}

extension LinkDelegate {
    func linkAnswered(_ link: Link) {}
    func link(_ link: Link, proved peer: PeerID) {}
    func linkIsIdle(_ link: Link) {}
    func output(for link: Link, limit: Int) -> [UInt8] { [] }
}

/// Frames, over TLS, over a TCP connection.
final class Link {
    /// Small enough that an urgent frame never waits long behind a write, and that with its headers a write is
    /// one packet to the kernel, whose segmentation offload takes 64 KiB at most.
    private static let writeBytes = 62 << 10
    private static let readBytes = 256 << 10
    private static let writesPerTurn = 8

    /// Unique while the process runs, and rising.
    let id: LinkID
    let remote: Endpoint
    let local: Endpoint?
    /// The index of the interface that had `local` when the link was made.
    let interface: Int?
    let isOutgoing: Bool
    /// Who we were when the link was made.
    let ownID: PeerID
    /// Set once TLS has proved the other side's key.
    private(set) var binding: LinkBinding?
    weak var delegate: (any LinkDelegate)?

    private let node: Node
    private var socket: FileDescriptor?
    private var tls: TLSStream?
    private var decoder = FrameDecoder()
    private var unsent = ByteQueue()
    private var watch: Watch?
    private lazy var flushTask = CoalescedTask(loop: node.loop) { [unowned self] in attempt(flush) }
    private lazy var silenceTimer = Timer(on: node.loop) { [unowned self] in checkSilence() }

    convenience init(dialling endpoint: Endpoint, node: Node) throws {
        if !node.settings.interfaces.isEmpty,
            try TCPSocket.sourceAddress(toward: endpoint).flatMap(node.interfaces.owner) == nil
        {
            throw LinkFailure.excluded
        }
        try self.init(TCPSocket.connect(to: endpoint), remote: endpoint, isOutgoing: true, node: node)
    }

    convenience init(accepted socket: FileDescriptor, from remote: Endpoint, node: Node) throws {
        try self.init(socket, remote: remote, isOutgoing: false, node: node)
        try startTLS(on: socket, isClient: false)
    }

    private init(_ socket: FileDescriptor, remote: Endpoint, isOutgoing: Bool, node: Node)
        throws(SystemError)
    {
        (self.socket, self.remote, self.node, id) = (socket, remote, node, node.nextLinkID())
        (local, self.isOutgoing, ownID) = (socket.localEndpoint, isOutgoing, node.id)
        interface = local.flatMap(node.interfaces.owner)?.index
        watch = try Watch(socket, for: isOutgoing ? .writable : .readable, on: node.loop) {
            [weak self] events in
            self?.attempt { try self?.handle(events) }
        }
    }

    /// The delegate has new output.
    func wake() { flushTask.schedule() }

    /// Goes ahead of the delegate's output.
    func send(_ frame: Frame) {
        // A failure shows in the flush.
        try? tls?.send(frame.encoded)
        wake()
    }

    /// With a reason, the peer is told it. Without, whatever is unsent is thrown away.
    func close(reason: PeerError.Name? = nil) {
        guard let socket = socket.take() else { return }
        // A watch lives on while its handler runs, and epoll takes a descriptor only once.
        watch?.isPaused = true
        (delegate, watch) = (nil, nil)
        silenceTimer.fire(at: nil)
        guard let reason, let tls, tls.peer != nil, (try? tls.send(Frame.close(reason).encoded)) != nil else {
            return TCPSocket.discardOnClose(socket)
        }
        tls.end()
        unsent.append(tls.takeOutput())
        node.farewells.send(unsent, on: socket)
    }

    /// The mesh key of ours that the other side has shown it holds, if any.
    func provenKey(by profile: Profile) -> MeshKey? {
        binding?.provenKey(
            among: node.settings.meshKeys, by: profile.meshProofs, service: node.settings.service,
            byDialler: !isOutgoing)
    }

    /// Applies a changed `LinkTimeout`.
    func retune() { if let socket { try? TCPSocket.tune(socket, silence: tolerableSilence) } }

    /// The kernel looks once a second, so this much leaves it time to report within `LinkTimeout`.
    private var tolerableSilence: Duration {
        max(node.settings.linkTimeout - .seconds(1), .milliseconds(1900))
    }

    private func startTLS(on socket: FileDescriptor, isClient: Bool) throws {
        try TCPSocket.tune(socket, silence: tolerableSilence)
        tls = try TLSStream(context: node.tls, isClient: isClient)
    }

    private func handle(_ events: Watch.Events) throws {
        guard let socket else { return }
        if let tls {
            if events != .writable { try read(from: socket, through: tls) }
        } else {
            try TCPSocket.checkConnected(socket)
            try startTLS(on: socket, isClient: true)
            delegate?.linkAnswered(self)
        }
        wake()
    }

    private func read(from socket: FileDescriptor, through tls: TLSStream) throws {
        guard let ciphertext = try socket.read(upTo: Self.readBytes) else { return }
        node.counters.bytesReceived += Int64(ciphertext.count)
        decoder.append(try tls.receive(ciphertext))
        if binding == nil, let peer = tls.peer {
            binding = try tls.binding(own: node.id)
            delegate?.link(self, proved: peer)
        }
        while self.socket != nil, let frame = try decoder.next() { delegate?.link(self, received: frame) }
        delegate?.linkIsIdle(self)
        if ciphertext.isEmpty || tls.hasEnded { throw LinkFailure.closed }
    }

    private func flush() throws {
        guard let tls else { return }
        for _ in 0..<Self.writesPerTurn {
            guard let socket else { return }
            if unsent.isEmpty {
                try tls.send(delegate?.output(for: self, limit: Self.writeBytes) ?? [])
                unsent.append(tls.takeOutput())
                guard !unsent.isEmpty else {
                    watch?.interest = .readable
                    return
                }
            }
            let count = try socket.send(unsent.bytes)
            unsent.consume(count)
            node.counters.bytesSent += Int64(count)
            if silenceTimer.deadline == nil { silenceTimer.fire(after: .milliseconds(500)) }
            delegate?.linkIsIdle(self)
            if !unsent.isEmpty { break }
        }
        watch?.interest = [.readable, .writable]
    }

    /// TCP_USER_TIMEOUT starts afresh with a write, so alone it could take twice `LinkTimeout`.
    private func checkSilence() {
        guard let socket, let silence = TCPSocket.unansweredSilence(of: socket) else { return }
        guard silence < tolerableSilence else { return fail(.silent) }
        silenceTimer.fire(after: tolerableSilence - silence)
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
            if let socket = socket.take(), let alert = tls?.takeOutput() { _ = try? socket.send(alert[...]) }
            (self.delegate, watch) = (nil, nil)
        default: close()
        }
        delegate?.link(self, failed: failure)
    }
}

import Linux
import Model
import Systemd

/// A TCP connection, which fails once the peer has been silent for `LinkTimeout`.
final class TCPCarrier: Carrier {
    private static let readBytes = 256 << 10

    var onReady: ((Bool) -> Void)?
    var onFailure: ((LinkFailure) -> Void)?
    /// With its headers, such a write is one packet to the kernel, whose segmentation offload takes 64 KiB.
    let writeBytes = 62 << 10
    let local: Endpoint?

    private let node: Node
    private var socket: FileDescriptor?
    private var watch: Watch?
    private lazy var silenceTimer = Timer(on: node.loop) { [unowned self] in checkSilence() }

    convenience init(dialling endpoint: Endpoint, node: Node) throws {
        if !node.settings.interfaces.isEmpty,
            try TCPSocket.sourceAddress(toward: endpoint).flatMap(node.interfaces.owner) == nil
        {
            throw LinkFailure.excluded
        }
        try self.init(TCPSocket.connect(to: endpoint), awaiting: .writable, node: node)
    }

    convenience init(accepted socket: FileDescriptor, node: Node) throws {
        try self.init(socket, awaiting: .readable, node: node)
        try TCPSocket.tune(socket, silence: tolerableSilence)
    }

    private init(_ socket: FileDescriptor, awaiting events: Watch.Events, node: Node) throws(SystemError) {
        (self.socket, self.node, local) = (socket, node, socket.localEndpoint)
        watch = try Watch(socket, for: events, on: node.loop) { [weak self] events in
            self?.onReady?(events != .writable)
        }
    }

    func checkConnected() throws {
        guard let socket else { return }
        try TCPSocket.checkConnected(socket)
        try TCPSocket.tune(socket, silence: tolerableSilence)
    }

    func read() throws -> [UInt8]? { try socket?.read(upTo: Self.readBytes) }

    func send(_ bytes: ArraySlice<UInt8>) throws -> Int {
        if silenceTimer.deadline == nil { silenceTimer.fire(after: .milliseconds(500)) }
        return try socket?.send(bytes) ?? 0
    }

    func awaitRoom(_ isWanted: Bool) { watch?.interest = isWanted ? [.readable, .writable] : .readable }

    func retune() { if let socket { try? TCPSocket.tune(socket, silence: tolerableSilence) } }

    func close(lastWords: ByteQueue?) {
        guard let socket = socket.take() else { return }
        // A watch lives on while its handler runs, and epoll takes a descriptor only once.
        watch?.isPaused = true
        watch = nil
        silenceTimer.fire(at: nil)
        guard let lastWords else { return TCPSocket.discardOnClose(socket) }
        if !lastWords.isEmpty { node.farewells.send(lastWords, on: socket) }
    }

    /// The kernel looks once a second, so this much leaves it time to report within `LinkTimeout`.
    private var tolerableSilence: Duration {
        max(node.settings.linkTimeout - .seconds(1), .milliseconds(1900))
    }

    /// TCP_USER_TIMEOUT starts afresh with a write, so alone it could take twice `LinkTimeout`.
    private func checkSilence() {
        guard let socket, let silence = TCPSocket.unansweredSilence(of: socket) else { return }
        guard silence < tolerableSilence else { return withExtendedLifetime(self) { onFailure?(.silent) } }
        silenceTimer.fire(after: tolerableSilence - silence)
    }
}

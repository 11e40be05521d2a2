import Linux
import Model
import Runtime

/// An L2CAP channel, with its packets joined into a stream. The radio itself notices a silent peer.
final class L2CAPCarrier: Carrier {
    private static let packetsPerTurn = 256
    /// An adapter that is dialling does not advertise, so two that dial each other at once may both fail.
    /// The one with the higher address waits this long.
    private static let dialDelay = Duration.seconds(2)

    var onReady: ((Bool) -> Void)?
    var onFailure: ((LinkFailure) -> Void)?
    let writeBytes = 4 << 10

    private let localPeer: LocalPeer
    private var socket: FileDescriptor?
    private var watch: (any Watch)?
    private var delay: Timer?
    private var packetBytes = 0
    private var hasEnded = false

    init(dialling endpoint: BluetoothEndpoint, from adapter: BluetoothEndpoint, localPeer: LocalPeer) {
        self.localPeer = localPeer
        delay = Timer(on: localPeer.runtime.loop) { [weak self] in
            do {
                try self?.adopt(L2CAPSocket.connect(to: endpoint, from: adapter), awaiting: .writable)
            } catch {
                self?.onFailure?(LinkFailure(error))
            }
        }
        delay?.fire(
            after: adapter.address.lexicographicallyPrecedes(endpoint.address) ? .zero : Self.dialDelay)
    }

    init(accepted socket: FileDescriptor, localPeer: LocalPeer) throws(SystemError) {
        self.localPeer = localPeer
        packetBytes = try L2CAPSocket.tune(socket)
        try adopt(socket, awaiting: .readable)
    }

    func checkConnected() throws {
        guard let socket else { return }
        try TCPSocket.checkConnected(socket)
        packetBytes = try L2CAPSocket.tune(socket)
    }

    func read() throws -> [UInt8]? {
        var bytes: [UInt8] = []
        for _ in 0..<Self.packetsPerTurn {
            do {
                guard let packet = try socket?.read(upTo: L2CAPSocket.receiveBytes), !packet.isEmpty else {
                    break
                }
                bytes += packet
            } catch {
                // The kernel reports a reset ahead of the packets that came before it, such as a goodbye.
                hasEnded = true
            }
        }
        return bytes.isEmpty && !hasEnded ? nil : bytes
    }

    func send(_ bytes: ArraySlice<UInt8>) throws -> Int {
        var rest = bytes
        while !rest.isEmpty, let count = try socket?.send(rest.prefix(packetBytes)), count > 0 {
            rest = rest.dropFirst(count)
        }
        return bytes.count - rest.count
    }

    func awaitRoom(_ isWanted: Bool) { watch?.interest = isWanted ? [.readable, .writable] : .readable }

    func close(lastBytes: ByteQueue?) {
        // A watch lives on while its handler runs, and epoll takes a descriptor only once.
        watch?.isPaused = true
        watch = nil
        delay = nil
        guard let socket = socket.take(), let lastBytes, !lastBytes.isEmpty else { return }
        localPeer.lingeringSockets.send(lastBytes, on: socket, packetBytes: packetBytes)
    }

    private func adopt(_ socket: FileDescriptor, awaiting events: Readiness) throws(SystemError) {
        self.socket = socket
        watch = try localPeer.runtime.loop.watch(socket, for: events) { [weak self] events in
            if !events.isDisjoint(with: .broken) { self?.hasEnded = true }
            self?.onReady?(events != .writable)
        }
    }
}

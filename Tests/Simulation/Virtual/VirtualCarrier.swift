import Glibc
import Links
import Linux
import Model
import Session

/// One end of a connection that behaves as TCP does: loss only delays it, and silence ends it.
final class VirtualCarrier: Carrier {
    private static let bufferBytes = 96 << 10
    /// Above any handshake's flight.
    private static let largeWriteBytes = 4000
    private static let checkInterval = Duration.milliseconds(500)

    var onReady: ((Bool) -> Void)?
    var onFailure: ((LinkFailure) -> Void)?
    let writeBytes = 32 << 10
    var local: Endpoint? { endpoint }
    var progress: LinkProgress? { counts }
    private(set) var isOpen = true

    private let network: VirtualNetwork
    private let endpoint: Endpoint
    private let tolerableSilence: Duration
    private var other: VirtualCarrier?
    private var connectError: SystemError?
    /// An empty write is the end.
    private var unsent = Queue<[UInt8]>()
    private var unsentBytes = 0
    private var unread = Queue<[UInt8]>()
    private var isSending = false
    private var wantsRoom = false
    private var isSignalled = false
    private var lastHeard: Instant
    private var counts = LinkProgress(arrivedBytes: 0, roundTrip: .zero, sentPackets: 0, lostPackets: 0)
    private var scheduler: Scheduler { network.subnet.scheduler }

    init(network: VirtualNetwork, port: UInt16, tolerableSilence: Duration) {
        self.network = network
        self.tolerableSilence = tolerableSilence
        endpoint = Endpoint(address: network.address, port: port)
        lastHeard = network.subnet.scheduler.now
    }

    func checkConnected() throws { if let connectError { throw connectError } }

    func read() -> [UInt8]? {
        defer { if !unread.isEmpty { signal() } }
        return unread.popFirst()
    }

    func send(_ bytes: ArraySlice<UInt8>) -> Int {
        let taken = bytes.prefix(max(0, Self.bufferBytes - unsentBytes))
        if !taken.isEmpty, network.loop.isAlive { enqueue(Array(taken)) }
        return taken.count
    }

    func awaitRoom(_ isWanted: Bool) {
        wantsRoom = isWanted
        if isWanted, unsentBytes < Self.bufferBytes { signal() }
    }

    func close(lastBytes: ByteQueue?) {
        guard isOpen else { return }
        isOpen = false
        guard let lastBytes else { return reset() }
        if !lastBytes.isEmpty { enqueue(Array(lastBytes.bytes)) }
        enqueue([])
    }

    /// Ends it as a middlebox or a dying process would. The other end is told if there is a way to it.
    func reset() {
        unsent = Queue()
        fail(.system(SystemError("read", code: ECONNRESET)))
        guard let other, let path = openPath else { return }
        scheduler.after(path.delay) { other.fail(.system(SystemError("read", code: ECONNRESET))) }
    }

    func connect(to remote: Endpoint) {
        guard isOpen, network.loop.isAlive else { return }
        let subnet = network.subnet
        guard let target = subnet.host(at: remote.address), target.isPowered,
            case let path = subnet.path(network.host, target.host),
            path.cuts == 0, path.streamStalls == 0, !scheduler.chance(path.loss)
        else { return scheduler.after(.seconds(1)) { [self] in connect(to: remote) } }
        scheduler.after(path.delay * 2) { [self] in
            guard isOpen else { return }
            other = target.accept(from: endpoint)
            other?.other = self
            if other == nil { connectError = SystemError("connect", code: ECONNREFUSED) }
            lastHeard = scheduler.now
            signal()
            for end in [self, other] { end?.check() }
        }
    }

    /// Nil while no packet can pass.
    private var openPath: Subnet.Path? {
        guard let other,
            [self, other].allSatisfy({ $0.network.isPowered && $0.network.address == $0.endpoint.address })
        else {
            return nil
        }
        let path = network.subnet.path(network.host, other.network.host)
        return path.cuts == 0 && path.streamStalls == 0 ? path : nil
    }

    private func enqueue(_ bytes: [UInt8]) {
        if unsent.isEmpty, openPath != nil { lastHeard = scheduler.now }
        unsent.append(bytes)
        unsentBytes += bytes.count
        transmit()
    }

    private func transmit() {
        guard !isSending, let path = openPath else { return }
        let count = unsent.prefix { !path.losesLargeWrites || $0.count < Self.largeWriteBytes }.count
        guard count > 0 else { return }
        isSending = true
        var delay = path.delay
        counts.sentPackets += 1
        counts.roundTrip = path.delay * 2
        while scheduler.chance(path.loss) {
            delay += .milliseconds(200)
            counts.lostPackets += 1
        }
        scheduler.after(delay) { [self] in
            isSending = false
            guard openPath != nil else { return }
            lastHeard = scheduler.now
            for _ in 0..<count {
                guard let bytes = unsent.popFirst() else { break }
                unsentBytes -= bytes.count
                counts.arrivedBytes += Int64(bytes.count)
                other?.unread.append(bytes)
            }
            other?.signal()
            if wantsRoom { signal() }
            transmit()
        }
    }

    /// Does the work of keep-alives, of retransmission and of the user timeout.
    private func check() {
        guard isOpen, network.loop.isAlive, let other else { return }
        if openPath != nil, unsent.isEmpty {
            lastHeard = scheduler.now
            if !other.isOpen, other.unsent.isEmpty, unread.isEmpty {
                return fail(.system(SystemError("read", code: ECONNRESET)))
            }
        }
        guard scheduler.now - lastHeard < tolerableSilence else { return fail(.silent) }
        transmit()
        scheduler.after(Self.checkInterval) { [self] in check() }
    }

    private func signal() {
        guard !isSignalled else { return }
        isSignalled = true
        network.loop.post { [self] in
            isSignalled = false
            if isOpen { onReady?(!unread.isEmpty) }
        }
    }

    private func fail(_ failure: LinkFailure) {
        if !network.loop.isAlive { isOpen = false }
        network.loop.post { [self] in if isOpen { onFailure?(failure) } }
    }
}

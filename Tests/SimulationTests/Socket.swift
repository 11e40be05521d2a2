import Model

/// Stands in for one end of TCP and TLS: bytes arrive in order, late, and cut up anywhere, or it breaks.
final class Socket {
    enum Segment {
        /// A whole side of the handshake: the identity that it proves.
        case key(Int)
        case bytes([UInt8])
        case end
    }

    unowned let machine: Machine
    let remote: Endpoint
    weak var other: Socket?
    private(set) var link: Link?
    private(set) var isOpen = false

    private unowned let world: World
    private var inFlight = Queue<(due: Instant, segment: Segment)>()
    private var bytesInFlight = 0
    private var isPumping = false
    private var lastAnswered = Instant.zero

    init(on machine: Machine, remote: Endpoint, world: World) {
        (self.machine, self.remote, self.world) = (machine, remote, world)
    }

    var hasRoom: Bool { isOpen && bytesInFlight < world.setup.socketBytes }

    func open(for link: Link) {
        (self.link, isOpen, lastAnswered) = (link, true, world.scheduler.now)
        world.network.watch(self)
    }

    func send(_ bytes: [UInt8]) {
        bytesInFlight += bytes.count
        guard bytes.count > 1, world.dice.chance(25) else { return send(.bytes(bytes)) }
        let cut = world.dice.number(1, bytes.count - 1)
        send(.bytes(Array(bytes[..<cut])))
        send(.bytes(Array(bytes[cut...])))
    }

    func send(_ segment: Segment) {
        var due = world.scheduler.now + world.network.delay()
        while world.dice.chance(world.network.lossPercent) {
            world.tally.count(.segmentResent)
            due = due + .milliseconds(200)
        }
        inFlight.append((due, segment))
        if !isPumping { pump(at: due) }
    }

    /// Unless `isOrderly`, only some of what is on its way still arrives.
    func close(isOrderly: Bool) {
        guard isOpen else { return }
        isOpen = false
        if !isOrderly {
            let kept = inFlight.prefix(world.dice.number(0, inFlight.count))
            inFlight = Queue()
            for entry in kept { inFlight.append(entry) }
        }
        if machine.isPowered { send(.end) }
    }

    /// The kernel's probe, which the other kernel answers even for a daemon that is frozen.
    func keepAlive() {
        guard isOpen, let other else { return }
        let (network, now) = (world.network, world.scheduler.now)
        if network.passes(from: machine, to: other.machine), network.passes(from: other.machine, to: machine)
        {
            lastAnswered = now
            if other.link != nil, !other.isOpen, other.inFlight.isEmpty { reset() }
        } else if now - lastAnswered > world.setup.linkTimeout {
            world.tally.count(.linkTimedOut)
            reset()
        }
    }

    func reset() {
        close(isOrderly: false)
        if let link { link.daemon.handle { link.fail() } }
    }

    private func pump(at instant: Instant) {
        isPumping = true
        world.scheduler.at(instant) { [unowned self] in pump() }
    }

    private func pump() {
        let now = world.scheduler.now
        while let other, let (due, segment) = inFlight.first {
            guard due <= now else { return pump(at: due) }
            guard world.network.passes(from: machine, to: other.machine),
                other.machine.daemon?.isFrozen != true
            else {
                guard isOpen || now - due < .seconds(5) else { break }
                return pump(at: now + world.dice.milliseconds(200, 1000))
            }
            _ = inFlight.popFirst()
            if case .bytes(let bytes) = segment {
                if !hasRoom { link?.wake() }
                bytesInFlight -= bytes.count
            }
            other.receive(segment)
        }
        (inFlight, isPumping) = (Queue(), false)
    }

    private func receive(_ segment: Segment) {
        if link == nil, case .key = segment {
            guard let daemon = machine.daemon else { return send(.end) }
            _ = Link(on: self, daemon: daemon, dialler: nil)
        }
        if isOpen { link?.receive(segment) }
    }
}

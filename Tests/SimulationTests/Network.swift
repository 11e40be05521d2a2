import Discovery
import Model

/// One LAN: who can hear whom, and what becomes of a packet.
final class Network {
    var lossPercent = 0
    var maxDelayMilliseconds = 1

    private unowned let world: World
    /// How many faults block each direction, by `direction`.
    private var blocks = [Int](repeating: 0, count: World.maxMachines * World.maxMachines)
    /// Of the packets that have arrived in each direction, the one that was sent last.
    private var latest = [Int](repeating: 0, count: World.maxMachines * World.maxMachines)
    private var packetCount = 0
    private var sockets: [Socket] = []
    private var watched: [Socket] = []

    init(world: World) { self.world = world }

    var openSockets: [Socket] { watched.filter(\.isOpen) }

    func block(from: Machine, to: Machine, _ isBlocked: Bool) {
        blocks[direction(from, to)] += isBlocked ? 1 : -1
    }

    func passes(from: Machine, to: Machine) -> Bool {
        from.isPowered && to.isPowered && blocks[direction(from, to)] == 0
    }

    func delay() -> Duration { .microseconds(world.dice.number(100, maxDelayMilliseconds * 1000)) }

    /// Each copy has its own fate and its own delay, so packets overtake each other.
    func multicast(_ packet: [UInt8], on path: MulticastPath, from sender: Machine) {
        packetCount += 1
        let (serial, source) = (packetCount, Endpoint(address: sender.address(path.family), port: 5353))
        for machine in world.machines where machine.daemon != nil {
            guard passes(from: sender, to: machine) else {
                world.tally.count(.packetBlocked)
                continue
            }
            guard !world.dice.chance(lossPercent) else {
                world.tally.count(.packetLost)
                continue
            }
            for _ in 0..<(world.dice.chance(lossPercent / 4) ? 2 : 1) {
                world.scheduler.after(delay()) { [unowned self] in
                    let direction = direction(sender, machine)
                    if serial == latest[direction] { world.tally.count(.packetRepeated) }
                    if serial < latest[direction] { world.tally.count(.packetReordered) }
                    latest[direction] = max(latest[direction], serial)
                    if machine.isPowered { machine.daemon?.hear(packet, from: source, on: path) }
                }
            }
        }
    }

    /// If no machine has the address, nothing ever answers.
    func connect(from machine: Machine, to endpoint: Endpoint) -> Socket {
        let near = Socket(on: machine, remote: endpoint, world: world)
        sockets.append(near)
        let family = endpoint.address.family
        if let target = world.machines.first(where: { $0.address(family) == endpoint.address }) {
            let remote = Endpoint(address: machine.address(family), port: Daemon.port, scope: endpoint.scope)
            let far = Socket(on: target, remote: remote, world: world)
            (near.other, far.other) = (far, near)
            sockets.append(far)
        }
        return near
    }

    func watch(_ socket: Socket) { watched.append(socket) }

    /// Call once a second.
    func keepAlive() {
        watched = openSockets
        for socket in watched { socket.keepAlive() }
    }

    private func direction(_ from: Machine, _ to: Machine) -> Int {
        from.number * World.maxMachines + to.number
    }
}

import Model

/// What outlasts a daemon: a key, a disk, a clock and an address.
final class Machine {
    struct Disk {
        /// The highest order stored, for each run of each sender.
        var marks: [Nonce: UInt64] = [:]
        var outbox: [Letter] = []
        var addresses: [Int: [Endpoint]] = [:]
    }

    static let interface = 2

    let number: Int
    /// Which of the world's keys it holds. A clone shares its original's.
    let identity: Int
    var disk = Disk()
    var isPowered = false
    /// How far its clock is ahead of true time.
    var clockLead = Duration.zero
    /// A fault has it, and another must wait.
    var isAfflicted = false
    private(set) weak var daemon: Daemon?
    private(set) var addresses: [NetworkInterface.Address] = []

    private unowned let world: World
    private var lease = 0

    init(number: Int, identity: Int, world: World) {
        (self.number, self.identity, self.world) = (number, identity, world)
        // Addresses from another day, which may now be anyone's.
        for peer in world.ids.indices where world.dice.chance(10) {
            let host = UInt8(world.dice.number(1, World.maxMachines))
            disk.addresses[peer] = [
                Endpoint(address: IPAddress(bytes: [10, 0, 0, host])!, port: Daemon.port)
            ]
        }
    }

    func address(_ family: IPAddress.Family) -> IPAddress {
        addresses.first { $0.ip.family == family }?.ip ?? IPAddress(bytes: [0, 0, 0, 0])!
    }

    /// The clock starts again. The address may be a new one, which another machine may have had.
    func boot() {
        isPowered = true
        clockLead = world.dice.milliseconds(1000, 30_000) - (world.scheduler.now - .zero)
        if lease == 0 || world.dice.chance(50) {
            let free = (1...World.maxMachines + 1).filter { n in !world.machines.contains { $0.lease == n } }
            lease = world.dice.pick(from: free)!
        }
        addresses = [.init(ip: IPAddress(bytes: [10, 0, 0, UInt8(lease)])!, prefixBits: 24)]
        if world.setup.hasIPv6 { addresses.append(.init(ip: IPAddress("fe80::\(lease)")!, prefixBits: 64)) }
        startDaemon()
    }

    func startDaemon() {
        let daemon = Daemon(on: self, world: world)
        world.runs.append(daemon)
        self.daemon = daemon
        daemon.start()
    }

    func killDaemon() {
        daemon?.isAlive = false
        daemon = nil
        for socket in world.network.openSockets where socket.machine === self {
            socket.close(isOrderly: false)
        }
    }
}

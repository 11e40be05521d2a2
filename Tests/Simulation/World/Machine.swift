import ControlProtocol
import Daemon
import Model
import Runtime
import Security
import Settings
import Store
import Values

/// A host with a disk, on which a whole daemon is started again whenever it has ended.
final class Machine {
    /// These are small enough for a seed to reach. As in a release, what is remembered covers a few batches.
    private static let runLimits = RunLimits(rememberedPerSender: 8, perBatch: 2)

    let index: Int
    let identity: Identity
    let disk: VirtualDisk
    /// A change holds from the next start.
    var settings: Settings
    /// Counts the daemon's starts.
    private(set) var incarnation = 0
    private(set) var loop: VirtualLoop?
    private(set) var network: VirtualNetwork?
    /// Called when a daemon is ready for clients.
    var onStart: (() -> Void)?
    /// Set from a restore until the daemon's next start has been acted on.
    var isFromBackup = false
    var valueLimits = ValueLimits.standard
    var dateError = Duration.zero { didSet { loop?.dateError = dateError } }

    private let subnet: Subnet
    private let users: VirtualLoop
    private(set) var daemon: Daemon?
    private var clients: [Client] = []
    private var bootTime = Instant.zero
    private var addressChanges = 0
    private var scheduler: Scheduler { subnet.scheduler }

    init(index: Int, settings: Settings, directory: String, subnet: Subnet, users: VirtualLoop) throws {
        self.index = index
        self.subnet = subnet
        self.users = users
        identity = try Identity.generate()
        disk = try VirtualDisk(path: "\(directory)/\(index)", scheduler: subnet.scheduler)
        var settings = settings
        settings.stateDirectory = disk.path
        self.settings = settings
        disk.onKill = { [weak self] in if let self { crash(downFor: scheduler.seconds(0.1...10)) } }
    }

    var id: PeerID { identity.id }
    var name: String { settings.name.text }
    var isUp: Bool { daemon?.isStopping == false }
    var isBusy: Bool { !clients.allSatisfy(\.isIdle) }
    var address: IPAddress {
        IPAddress(bytes: [10, 0, UInt8(index % 256), UInt8(1 + index / 256 + addressChanges)])!
    }

    /// Nil while no daemon runs. A client that is not `isKept` is closed once it is idle and another is made.
    func connect(isKept: Bool = false) -> Client? {
        guard isUp, let daemon, let loop else { return nil }
        for client in clients where client.isIdle && client.onEvent == nil { client.close() }
        clients.removeAll { $0.isIdle && $0.onEvent == nil }
        let client = Client(of: daemon, on: loop, users: users)
        if isKept { client.onEvent = { _, _ in } }
        clients.append(client)
        return client
    }

    /// Makes a call that no fault can touch, and runs the world until it is answered.
    @discardableResult
    func require<Parameters, Reply>(
        _ method: Method<Parameters, Reply>, _ fill: (inout Parameters) -> Void = { _ in }
    ) -> Reply {
        var result: Result<Reply, CallFailure>?
        connect()?.call(method, fill) { result = $0 }
        scheduler.run(for: .seconds(60)) { result != nil }
        guard let result else { Verdict.fail("\(method.name) on \(name) does not end") }
        return Verdict.require(result.get)
    }

    func start() {
        let loop = VirtualLoop(scheduler: scheduler, bootTime: bootTime, disk: disk)
        let network = VirtualNetwork(subnet: subnet, host: index, address: address, loop: loop)
        loop.dateError = dateError
        self.loop = loop
        self.network = network
        incarnation += 1
        let log = Log(
            clock: { loop.now }, write: { [name] text, _, _ in Verdict.trace("\(name) logs: \(text)") })
        loop.dispatch {
            do {
                let daemon = try Daemon(
                    settings: settings, identity: identity, paths: StatePaths(directory: disk.path),
                    runLimits: Self.runLimits, valueLimits: valueLimits,
                    loop: loop, log: log
                ) { _ in network }
                guard loop.isAlive else { return }
                daemon.storage.onDamage = { [name] in
                    Verdict.fail("the database of \(name) is damaged: \($0)")
                }
                daemon.start()
                self.daemon = daemon
                users.post { [self] in if self.daemon === daemon { onStart?() } }
            } catch {
                if (error as? StoreError)?.kind == .damaged {
                    Verdict.fail("the database of \(name) is damaged: \(error)")
                }
                Verdict.trace("\(name) cannot start: \(error)")
                crash(downFor: .seconds(1))
            }
        }
    }

    /// With `losesPower`, nobody is told, and the machine boots again. What it had written is
    /// kept in either case.
    func crash(downFor pause: Duration, losesPower: Bool = false) {
        guard let loop = loop.take(), let network else { return }
        Verdict.trace("\(name) ends\(losesPower ? " in a power cut" : "")")
        loop.isAlive = false
        daemon = nil
        network.isPowered = !losesPower
        for carrier in network.carriers where carrier.isOpen { carrier.reset() }
        disk.capture()
        let ended = clients
        clients = []
        users.post { for client in ended { client.close() } }
        scheduler.after(pause) { [self] in
            if losesPower { bootTime = scheduler.now }
            disk.restore()
            start()
        }
    }

    func restart(downFor pause: Duration) {
        guard isUp, let daemon, let loop else { return }
        loop.post { [self] in
            if !daemon.isStopping { daemon.stop { [self] in loop.post { [self] in crash(downFor: pause) } } }
        }
    }

    func freeze(for duration: Duration) {
        loop?.frozenUntil = scheduler.now + duration
        loop?.post(after: duration) {}
    }

    func sleep(for duration: Duration) {
        guard isUp, let daemon, let loop else { return }
        loop.post { if !daemon.isStopping { daemon.sleep {} } }
        loop.post(after: duration, daemon.wake)
    }

    func changeAddress() {
        addressChanges += 1
        network?.address = address
    }
}

import ControlProtocol
import Glibc
import Linux
import Mesh
import Model
import Settings

/// Times one removal in a fleet whose members each have a few sessions: with the next in a
/// ring, and with one other.
struct LargeFleet {
    private static let limit = Duration.seconds(5)
    /// One way. A fleet of this size is on several networks.
    private static let delay = Duration.milliseconds(20)
    private static let step = Duration.milliseconds(10)

    let size: Int
    private let scheduler = Scheduler(seed: 1)
    private let directory = "/dev/shm/peerd-simulation-\(getpid())"

    init(size: Int) { self.size = size }

    /// Returns whether all had it within the limit.
    func run() throws -> Bool {
        try Files.makeDirectory(directory, mode: 0o700)
        defer { try? VirtualDisk.remove(directory) }
        Verdict.scheduler = scheduler
        let machines = try makeFleet()
        defer { withExtendedLifetime(machines) {} }
        let sessions = { (machine: Machine) in machine.daemon?.mesh.roster.connected.count ?? 0 }
        guard time(within: .seconds(120), until: { machines.allSatisfy { sessions($0) >= 2 } }) != nil else {
            print("The members do not all connect.")
            return false
        }
        scheduler.run(for: .seconds(5))
        let most = machines.map(sessions).max() ?? 0

        let stolen = machines[size / 2]
        machines[0].connect()?.call(Methods.fleetRemove, { $0.peer = stolen.id.description })
        var unaware = machines.filter { $0 !== stolen }
        let taken = time(within: Self.limit) {
            unaware.removeAll { $0.daemon?.mesh.roster.subject(of: stolen.id).isRemoved == true }
            return unaware.isEmpty && sessions(stolen) == 0
        }
        guard let taken else {
            print(
                "After \(Self.limit.spoken), \(unaware.count) of \(size) have not heard, and \(sessions(stolen)) keep a session."
            )
            return false
        }
        print("A removal reached \(size) members, each with 2 to \(most) sessions, in \(taken.spoken).")
        return true
    }

    /// The members start from copies of the administrator's database, since enrolling them
    /// is not what is timed.
    private func makeFleet() throws -> [Machine] {
        let subnet = Subnet(scheduler: scheduler)
        let users = VirtualLoop(scheduler: scheduler)
        var settings = Settings.standard
        settings.advertises = false
        settings.browses = false
        let machines = try (0..<size).map {
            try Machine(index: $0, settings: settings, directory: directory, subnet: subnet, users: users)
        }
        let admin = machines[0]
        admin.start()
        admin.require(Methods.fleetCreate) { $0.name = DisplayName(salvaging: "fleet") }
        for machine in machines.dropFirst() { admin.require(Methods.fleetAdd) { $0.peer = machine.id } }
        admin.restart(downFor: .seconds(2))
        scheduler.run(for: .seconds(1))
        let database = try Files.read(admin.disk.path + "/peerd.db", limit: 1 << 30)
        for machine in machines {
            for other in [machines[(machine.index + 1) % size], scheduler.pick(machines)]
            where other !== machine {
                machine.settings.peers.append(try PeerAddress(other.address.description))
                subnet.path(machine.index, other.index).delay = Self.delay
            }
            guard machine !== admin else { continue }
            try Files.createEmpty(machine.disk.path + "/peerd.db").writeAll(database)
            machine.start()
        }
        return machines
    }

    /// Nil if it takes longer.
    private func time(within limit: Duration, until isDone: () -> Bool) -> Duration? {
        let start = scheduler.now
        while !isDone() {
            guard scheduler.now - start < limit else { return nil }
            scheduler.run(for: Self.step)
        }
        return scheduler.now - start
    }
}

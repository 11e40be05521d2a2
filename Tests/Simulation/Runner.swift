import Glibc
import Linux
import Model
import SimulationHooks

/// Runs each seed in a process of its own, so that a trap names its seed and an ended daemon
/// leaves nothing behind.
struct Runner {
    /// With this many seeds, everything in the tally must have happened.
    private static let thoroughCount = 200
    private static let maxFailures = 10
    /// A seed takes a small part of a second, and this is for one that hangs inside an event.
    private static let secondsPerSeed: UInt32 = 120

    let seeds: ClosedRange<UInt64>
    private let directory = "/dev/shm/peerd-simulation-\(getpid())"
    private let tallies = (0..<sysconf(Int32(_SC_NPROCESSORS_ONLN))).map { _ in Tally() }

    init(seeds: ClosedRange<UInt64>) { self.seeds = seeds }

    /// Returns whether all is well.
    func run() throws -> Bool {
        try Files.makeDirectory(directory, mode: 0o700)
        defer { try? VirtualDisk.remove(directory) }
        // What OpenSSL, SQLite and Swift prepare on first use is then ready in every seed's process.
        try World(seed: 0, directory: directory + "/first").setUp()
        Verdict.isTracing = seeds.count == 1
        let fingerprints = try run(Array(seeds))
        let totals = Tally.Event.allCases.map { event in (event, tallies.reduce(0) { $0 + $1[event] }) }
        print(
            "\(fingerprints.count) of \(seeds.count) seeds passed: "
                + totals.map { "\($0) \($1)" }.joined(separator: ", "))
        guard fingerprints.count == seeds.count else { return false }
        guard seeds.count >= Self.thoroughCount else { return true }

        let missing = totals.filter { $0.1 == 0 }.map(\.0)
        if !missing.isEmpty { print("These never happened: \(missing)") }
        let sample = Array(seeds.prefix(seeds.count / 20))
        let again = try run(sample)
        let unsteady = sample.filter { again[$0] != fingerprints[$0] }
        if !unsteady.isEmpty { print("These seeds went differently when run again: \(unsteady)") }
        return missing.isEmpty && unsteady.isEmpty
    }

    /// Returns the fingerprint of each seed that passed.
    private func run(_ seeds: [UInt64]) throws -> [UInt64: UInt64] {
        var waiting = seeds[...]
        var running: [pid_t: (seed: UInt64, slot: Int)] = [:]
        var fingerprints: [UInt64: UInt64] = [:]
        var failures = 0
        while true {
            if failures < Self.maxFailures,
                let slot = tallies.indices.first(where: { slot in !running.values.contains { $0.slot == slot }
                }),
                let seed = waiting.popFirst()
            {
                running[try start(seed, slot: slot)] = (seed, slot)
                continue
            }
            guard !running.isEmpty else { return fingerprints }
            var status: Int32 = 0
            guard let (seed, slot) = running.removeValue(forKey: try systemCall("wait") { wait(&status) })
            else { continue }
            try VirtualDisk.remove("\(directory)/\(slot)")
            guard status != 0 else {
                fingerprints[seed] = tallies[slot].fingerprint
                continue
            }
            failures += 1
            if status != Verdict.failureStatus << 8 {
                print("Seed \(seed) traps or hangs, with the wait status \(status).")
            }
            print("  Replay it with `make simulate SEEDS=\(seed)`.")
        }
    }

    private func start(_ seed: UInt64, slot: Int) throws -> pid_t {
        fflush(nil)
        let child = try systemCall("fork") { fork_process() }
        guard child == 0 else { return child }
        alarm(Self.secondsPerSeed)
        Tally.current = tallies[slot]
        Verdict.seed = seed
        guard seed_openssl(UInt(seed)) else { Verdict.fail("OpenSSL cannot be seeded") }
        let world = Verdict.require { try World(seed: seed, directory: "\(directory)/\(slot)") }
        Verdict.scheduler = world.scheduler
        world.setUp()
        world.run()
        tallies[slot].fingerprint = world.scheduler.random.next()
        fflush(nil)
        _exit(0)
    }
}

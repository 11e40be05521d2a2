import Glibc
import Model
import Testing

struct SimulationTests {
    private struct Result {
        var tally = Tally()
        var failures: [(seed: UInt64, text: String)] = []
    }

    private static let usualCount: UInt64 = 200
    private static let batchSize = 10

    /// `PEERD_SEEDS` is `FIRST-LAST`, or one seed, whose every step is then printed.
    private static func seeds() throws -> ClosedRange<UInt64> {
        guard let text = getenv("PEERD_SEEDS").map({ String(cString: $0) }) else { return 1...usualCount }
        let (first, last) = text.cut(at: "-") ?? (text, text)
        let usage: Comment = "PEERD_SEEDS is a number, or two such as 1-500"
        let bounds = (try #require(UInt64(first), usage), try #require(UInt64(last), usage))
        try #require(bounds.0 <= bounds.1, usage)
        return bounds.0...bounds.1
    }

    private static func run(_ seeds: some Sequence<UInt64>, isTraced: Bool) -> Result {
        var result = Result()
        for seed in seeds {
            let world = World(seed: seed, trace: isTraced ? { print($0) } : nil)
            let replay = "Replay it with `make simulate SEEDS=\(seed)`."
            TrapNotice.print("Seed \(seed) traps. \(replay)", ifTrappedIn: world.run)
            result.tally.add(world.tally)
            if let failure = world.failure {
                result.failures.append((seed, "Seed \(seed) fails \(failure). \(replay)"))
            }
        }
        return result
    }

    @Test func aMeshKeepsItsPromisesThroughFaults() async throws {
        let seeds = try Self.seeds()
        let total = await withTaskGroup(of: Result.self) { group in
            for first in stride(from: seeds.lowerBound, through: seeds.upperBound, by: Self.batchSize) {
                let batch = (first...seeds.upperBound).prefix(Self.batchSize)
                group.addTask { Self.run(batch, isTraced: seeds.count == 1) }
            }
            return await group.reduce(into: Result()) {
                $0.tally.add($1.tally)
                $0.failures += $1.failures
            }
        }
        print("\(seeds.count) seeds, \(total.failures.count) failed: \(total.tally)")
        for failure in total.failures.sorted(by: { $0.seed < $1.seed }).prefix(10) {
            Issue.record("\(failure.text)")
        }
        guard total.failures.isEmpty, seeds.count >= Self.usualCount else { return }
        #expect(total.tally[.converged] == seeds.count)
        for event in Tally.Event.allCases { #expect(total.tally[event] > 0, "\(event) never happened") }
    }

    /// Sets and dictionaries are seeded by their addresses too, so their order differs even in one process.
    @Test func aSeedRepeatsExactly() throws {
        let seeds = try Self.seeds()
        for seed in seeds.prefix(max(4, seeds.count / 100)) {
            var traces: [[String]] = [[], []]
            let worlds = traces.indices.map { index in World(seed: seed) { traces[index].append($0) } }
            for world in worlds { world.run() }
            let difference = zip(traces[0], traces[1]).first { $0 != $1 }
            #expect(difference == nil, "seed \(seed)")
            #expect(traces[0].count == traces[1].count && !traces[0].isEmpty, "seed \(seed)")
        }
    }
}

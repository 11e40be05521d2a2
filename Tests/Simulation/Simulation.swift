import Glibc
import Linux
import Model

/// Takes one seed, whose every step is then printed, or `FIRST-LAST`, or `fleet` and a number of members.
@main
enum Simulation {
    static func main() throws {
        // Sets and dictionaries would otherwise have another order in each run.
        if Process.environment("SWIFT_DETERMINISTIC_HASHING") == nil {
            setenv("SWIFT_DETERMINISTIC_HASHING", "1", 1)
            try systemCall("start again") { execv("/proc/self/exe", CommandLine.unsafeArgv) }
        }
        let text = CommandLine.arguments.dropFirst().joined(separator: " ")
        Process.ignoreWriteSignals()
        Process.raiseDescriptorLimit()
        if let (word, count) = text.cut(at: " "), word == "fleet", let size = Int(count),
            (4...4000).contains(size)
        {
            exit(try LargeFleet(size: size).run() ? 0 : 1)
        }
        let (first, last) = text.cut(at: "-") ?? (text, text)
        guard let first = UInt64(first), let last = UInt64(last), first <= last else {
            print("Give one seed, or two such as 1-500, or a size such as: fleet 1000.")
            exit(2)
        }
        exit(try Runner(seeds: first...last).run() ? 0 : 1)
    }
}

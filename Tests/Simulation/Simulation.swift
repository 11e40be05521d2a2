import Glibc
import Linux
import Model

/// Takes one seed, whose every step is then printed, or `FIRST-LAST`.
@main
enum Simulation {
    static func main() throws {
        // Sets and dictionaries would otherwise have another order in each run.
        if Process.environment("SWIFT_DETERMINISTIC_HASHING") == nil {
            setenv("SWIFT_DETERMINISTIC_HASHING", "1", 1)
            try systemCall("start again") { execv("/proc/self/exe", CommandLine.unsafeArgv) }
        }
        let text = CommandLine.arguments.dropFirst().joined(separator: " ")
        let (first, last) = text.cut(at: "-") ?? (text, text)
        guard let first = UInt64(first), let last = UInt64(last), first <= last else {
            print("Give one seed, or two such as 1-500.")
            exit(2)
        }
        Process.ignoreWriteSignals()
        Process.raiseDescriptorLimit()
        exit(try Runner(seeds: first...last).run() ? 0 : 1)
    }
}

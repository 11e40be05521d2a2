import Glibc
import Model

/// Ends a seed's process when something is wrong, and keeps its trace.
enum Verdict {
    enum Promise: String {
        case successIsTrue = "Success is true, and so is failure"
        case peerIsItsKey = "A peer is its key"
        case sessionOutlivesLinks = "A session outlives its links"
        case nobodyStalls = "Nobody stalls anybody else"
        case failureNamesItsCause = "A failure names its cause"
    }

    static let failureStatus: Int32 = 3

    nonisolated(unsafe) static var seed: UInt64 = 0
    nonisolated(unsafe) static var scheduler: Scheduler?
    nonisolated(unsafe) static var isTracing = false

    static func trace(_ text: @autoclosure () -> String) { if isTracing { print("\(time) \(text())") } }

    static func broke(_ promise: Promise, _ evidence: String) -> Never {
        fail("\(promise.rawValue): \(evidence)")
    }

    static func fail(_ cause: String) -> Never {
        print("Seed \(seed) fails at \(time) s. \(cause).")
        fflush(nil)
        _exit(failureStatus)
    }

    /// For a step that no fault can touch.
    static func require<Value>(_ step: () throws -> Value) -> Value {
        do { return try step() } catch { fail("\(error)") }
    }

    private static var time: Double { ((scheduler?.now ?? .zero) - .zero).inSeconds }
}

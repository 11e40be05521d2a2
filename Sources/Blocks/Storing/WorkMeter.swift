import Model
import Synchronization

/// Lets the loop follow and stop a long job on a worker.
package final class WorkMeter: Sendable {
    private let count = Atomic<Int64>(0)
    private let isStopped = Atomic(false)

    package init() {}

    /// Of files that have been read or written so far.
    package var bytes: Int64 { count.load(ordering: .relaxed) }

    package func stop() { isStopped.store(true, ordering: .relaxed) }

    /// Throws once it has been stopped.
    func advance(by bytes: Int = 0) throws(PeerError) {
        count.wrappingAdd(Int64(bytes), ordering: .relaxed)
        guard !isStopped.load(ordering: .relaxed) else { throw PeerError(.cancelled, "it was stopped") }
    }
}

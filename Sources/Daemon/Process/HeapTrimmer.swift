import Linux
import Model
import Runtime

/// Gives freed memory back to the system after the start, and once the use of the budget has fallen a good way.
final class HeapTrimmer {
    private static let leastFallBytes = 4 << 20
    /// Lets the rest of a burst be freed too, and keeps a busy daemon from trimming often.
    private static let delay = Duration.seconds(1)

    private let timer: Timer

    init(runtime: Runtime) {
        let budget = runtime.memory
        timer = Timer(on: runtime.loop) {
            budget.resetPeak()
            Process.trimHeap()
        }
        timer.fire(after: Self.delay)
        budget.onRelease = { [weak timer, unowned budget] in
            guard budget.peak - budget.used >= Self.leastFallBytes, timer?.deadline == nil else { return }
            timer?.fire(after: Self.delay)
        }
    }
}

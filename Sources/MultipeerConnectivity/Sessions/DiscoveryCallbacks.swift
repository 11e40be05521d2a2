import Foundation
internal import Synchronization

/// The queue on which the delegates of browsers and advertisers are called. Whatever a peer can cause checks
/// `isFull` first, so a delegate that blocks holds up a bounded number of calls.
enum DiscoveryCallbacks {
    private static let maxWaiting = 256
    private static let queue = DispatchQueue(label: "MultipeerConnectivity.discovery")
    private static let waitingCount = Mutex(0)

    static var isFull: Bool { waitingCount.withLock { $0 >= maxWaiting } }

    static func add(_ callback: @escaping @Sendable () -> Void) {
        waitingCount.withLock { $0 += 1 }
        queue.async {
            callback()
            waitingCount.withLock { $0 -= 1 }
        }
    }

    static func waitForRoom() async {
        guard isFull else { return }
        await withCheckedContinuation { continuation in queue.async { continuation.resume() } }
    }
}

import Foundation
internal import PeerClient
internal import Synchronization

enum Daemon {
    static let client = PeerClient()
    static let discoveryQueue = DispatchQueue(label: "MultipeerConnectivity.discovery")

    /// For an app that has no callback for it, and would otherwise do nothing in silence.
    static func complain(of error: any Error) {
        try? FileHandle.standardError.write(
            contentsOf: Data("MultipeerConnectivity: \(error.localizedDescription)\n".utf8))
    }
}

/// Work that goes on, across restarts of the daemon, from `start` until `stop` or its owner's end.
final class Activity: Sendable {
    private static let pause = Duration.milliseconds(250)

    private let task = Mutex<Task<Void, Never>?>(nil)

    deinit { stop() }

    /// `work` calls its argument once it is under way. `onFailure` is called, on the queue of discovery, only if it never was.
    func start(
        _ work: @escaping @Sendable (_ didStart: @escaping @Sendable () -> Void) async throws -> Void,
        onFailure: @escaping @Sendable (MCError) -> Void
    ) {
        task.withLock { task in
            guard task == nil else { return }
            task = Task { [weak self] in
                let hasStarted = Flag()
                while !Task.isCancelled {
                    do { try await work { hasStarted.raise() } } catch
                        where !hasStarted.isRaised && !Task.isCancelled
                    {
                        self?.stop()
                        return Daemon.discoveryQueue.async { onFailure(MCError(from: error)) }
                    } catch {}
                    try? await Task.sleep(for: Self.pause)
                }
            }
        }
    }

    func stop() { task.withLock { $0.take() }?.cancel() }
}

final class Flag: Sendable {
    private let value = Atomic(false)

    var isRaised: Bool { value.load(ordering: .acquiring) }

    func raise() { value.store(true, ordering: .releasing) }
}

/// A weak reference that any thread may read and set.
final class WeakBox: @unchecked Sendable {
    private let lock = NSLock()
    private weak var object: AnyObject?

    var value: AnyObject? {
        get { lock.withLock { object } }
        set { lock.withLock { object = newValue } }
    }
}

/// Fails with `timedOut` unless `work`, which must heed cancellation, ends in time.
func withTimeout<Value: Sendable>(_ timeout: Duration, _ work: @escaping @Sendable () async throws -> Value)
    async throws -> Value
{
    try await withThrowingTaskGroup(of: Value.self) { group in
        group.addTask(operation: work)
        group.addTask {
            try await Task.sleep(for: timeout)
            throw MCError(.timedOut, "the peer did not answer in time")
        }
        defer { group.cancelAll() }
        guard let value = try await group.next() else { throw CancellationError() }
        return value
    }
}

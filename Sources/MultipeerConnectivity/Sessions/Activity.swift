import Foundation
internal import Synchronization

/// Work that goes on, across restarts of the daemon, from `start` until `stop` or its owner's end.
final class Activity: Sendable {
    private static let pause = Duration.milliseconds(250)

    private let task = Mutex<Task<Void, Never>?>(nil)

    deinit { stop() }

    /// `work` calls its argument once it is under way. `onFailure` is called, on the queue of discovery,
    /// only if it never was.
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
                        return DiscoveryCallbacks.add { onFailure(MCError(from: error)) }
                    } catch {}
                    try? await Task.sleep(for: Self.pause)
                }
            }
        }
    }

    func stop() { task.withLock { $0.take() }?.cancel() }
}

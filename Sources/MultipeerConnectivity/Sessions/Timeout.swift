import Foundation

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

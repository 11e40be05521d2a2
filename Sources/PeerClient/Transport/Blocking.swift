internal import Linux

/// Runs work that blocks on a thread of its own. If the task is cancelled, the work's result is dropped.
func onOwnThread<Value: Sendable>(_ work: @escaping @Sendable () throws -> Value) async throws(PeerError)
    -> Value
{
    let (results, continuation) = AsyncStream<Result<Value, any Error>>.makeStream()
    try translating { try Thread.start { continuation.yield(Result(catching: work)) } }
    for await result in results { return try translating(result.get) }
    throw .taskCancelled
}

internal import PeerClient

/// A session's two subscriptions, which end together.
final class Listener: Sendable {
    let hasEnded = Flag()
    private let task: Task<Void, Never>

    init(
        at address: String, onStream: @escaping @Sendable (PeerIncomingStream) async -> Void,
        onMessage: @escaping @Sendable (PeerMessage) -> Void
    ) async throws {
        let messages = try await Daemon.client.messages(topics: [address + "/*"])
        let streams = try await Daemon.client.incomingStreams(address, allowingGuests: true)
        task = Task { [hasEnded] in
            await withThrowingTaskGroup(of: Void.self) { group in
                group.addTask { for try await message in messages { onMessage(message) } }
                group.addTask { for try await stream in streams { Task { await onStream(stream) } } }
                _ = try? await group.next()
                hasEnded.raise()
                group.cancelAll()
            }
            await streams.close()
            await messages.close()
        }
    }

    deinit { task.cancel() }

    func stop() { task.cancel() }
}

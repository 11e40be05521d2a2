internal import ControlClient

/// What the daemon sends after a subscription: events, messages or incoming streams.
///
/// It is under way once it has been returned, so nothing that happens afterwards is missed. It is read
/// from the daemon only as fast as it is iterated. Each element goes to one iterator.
///
/// It ends for good when an iterating task is cancelled, at ``close()``, and when it is let go of. It throws
/// ``PeerError/Code/noDaemon`` if the daemon goes away.
public struct PeerSequence<Element: Sendable>: AsyncSequence, Sendable {
    public struct AsyncIterator: AsyncIteratorProtocol, Sendable {
        fileprivate var sequence: PeerSequence?

        public mutating func next() async throws(PeerError) -> Element? {
            while let sequence {
                do throws(PeerError) {
                    let event = try await sequence.connection.nextEvent()
                    let element = try translating { try sequence.read(event, sequence.connection) }
                    if let element { return element }
                } catch {
                    self.sequence = nil
                    await sequence.close()
                    if error.code != .taskCancelled, error.code != .closed { throw error }
                }
            }
            return nil
        }

        public mutating func next(isolation actor: isolated (any Actor)?) async throws(PeerError) -> Element?
        {
            var iterator = self
            defer { self = iterator }
            return try await iterator.next()
        }
    }

    let connection: AsyncConnection
    let read: @Sendable (DaemonEvent, AsyncConnection) throws -> Element?

    public func makeAsyncIterator() -> AsyncIterator { AsyncIterator(sequence: self) }

    /// Ends the subscription now, and with it any iteration.
    public func close() async { await connection.close(because: .closed) }
}

internal import ControlClient
internal import ControlProtocol

/// A held value. It goes at ``release()``, when this is let go of, and when the program or the daemon ends.
public struct PeerHold: Sendable {
    let key: String
    let allowsGuests: Bool
    let connection: AsyncConnection

    /// Replaces the value, with no moment in which there is none.
    public func update(_ body: some PeerBody) async throws(PeerError) {
        let bytes = try body.peerBody.parameter()
        try await connection.call(
            Call(Methods.valueSet) {
                $0.key = key
                $0.body = bytes
                $0.isHeld = true
                $0.isForGuests = allowsGuests
            })
    }

    /// Returns once the value has been released or the task is cancelled, which releases it too.
    /// It throws ``PeerError/Code/noDaemon`` if the daemon goes first, so that the caller can hold it again.
    public func wait() async throws(PeerError) {
        do {
            while true { _ = try await connection.nextEvent() }
        } catch {
            await release()
            if error.code != .taskCancelled, error.code != .closed { throw error }
        }
    }

    /// Ends the value now.
    public func release() async { await connection.close(because: .closed) }
}

import Foundation
internal import Synchronization

/// Calls one session's delegate, in order, on the session's queue.
final class Callbacks: Sendable {
    /// While the delegate is this far behind, no more data is read for it.
    private static let maxWaitingBytes = 8 << 20
    private static let overheadBytes = 256

    private let queue = DispatchQueue(label: "MultipeerConnectivity.session")
    private let session = WeakBox()
    private let delegateBox = WeakBox()
    private let waitingBytes = Atomic(0)

    var delegate: (any MCSessionDelegate)? {
        get { delegateBox.value as? any MCSessionDelegate }
        set { delegateBox.value = newValue }
    }

    var isBehind: Bool { waitingBytes.load(ordering: .relaxed) > Self.maxWaitingBytes }

    func attach(to owner: MCSession) { session.value = owner }

    /// `afterwards` runs whether or not there is still a delegate, and is told which.
    func call(
        holding bytes: Int = 0, _ body: @escaping @Sendable (any MCSessionDelegate, MCSession) -> Void,
        afterwards: @escaping @Sendable (_ wasCalled: Bool) -> Void = { _ in }
    ) {
        waitingBytes.add(bytes + Self.overheadBytes, ordering: .relaxed)
        queue.async { [self] in
            defer { waitingBytes.subtract(bytes + Self.overheadBytes, ordering: .relaxed) }
            guard let delegate, let session = session.value as? MCSession else { return afterwards(false) }
            body(delegate, session)
            afterwards(true)
        }
    }

    /// Has an app's handler run on the queue. Apple's API does not ask for such handlers to be `Sendable`.
    func queued<Value: Sendable>(_ handler: @escaping (Value) -> Void) -> @Sendable (Value) -> Void {
        nonisolated(unsafe) let handler = handler
        return { [queue] value in queue.async { handler(value) } }
    }

    func catchUp() async {
        guard isBehind else { return }
        await withCheckedContinuation { continuation in queue.async { continuation.resume() } }
    }

    func accepts(_ certificates: [Data]?, of peer: MCPeerID) async -> Bool {
        let (answers, answer) = AsyncStream<Bool>.makeStream()
        let bytes = (certificates ?? []).reduce(0) { $0 + $1.count }
        call(holding: bytes) { delegate, session in
            delegate.session(session, didReceiveCertificate: certificates, fromPeer: peer) {
                answer.yield($0)
            }
        } afterwards: { wasCalled in
            if !wasCalled { answer.yield(true) }
        }
        return await answers.first { _ in true } ?? false
    }
}

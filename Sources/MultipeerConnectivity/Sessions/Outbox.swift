import Foundation
internal import Synchronization

/// The frames that wait for one link's stream, in order.
final class Outbox: Sendable {
    enum Item: Sendable {
        /// The closure is called once it has been written, or never will be.
        case frame(Frame, (@Sendable () -> Void)?)
        case message(Data)
    }

    private static let maxReplies = 1 << 16

    let items: AsyncStream<Item>
    private let replies = Atomic(0)
    private let continuation: AsyncStream<Item>.Continuation

    init() { (items, continuation) = AsyncStream.makeStream() }

    /// Whether the peer goes on causing replies that it does not read.
    var isFlooded: Bool { replies.load(ordering: .relaxed) > Self.maxReplies }

    func post(_ frame: Frame) {
        guard [.resourceReceived, .resourceRefused, .streamCredit, .streamClosed].contains(frame.kind) else {
            continuation.yield(.frame(frame, nil))
            return
        }
        replies.add(1, ordering: .relaxed)
        continuation.yield(.frame(frame, { [weak self] in self?.replies.subtract(1, ordering: .relaxed) }))
    }

    func post(message: Data) { continuation.yield(.message(message)) }

    /// Returns once the frame has left, so that a file is read no faster than it is sent.
    func send(_ frame: Frame) async {
        await withCheckedContinuation { waiter in
            if case .terminated = continuation.yield(.frame(frame, { waiter.resume() })) { waiter.resume() }
        }
    }

    func finish() { continuation.finish() }
}

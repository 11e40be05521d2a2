import Linux
import Mesh
import Model
import Runtime
import Session

/// One byte stream with a peer: first waiting to be accepted, here or there, and then joined
/// to a client's socket.
package final class Stream {
    package struct Outcome {
        package let name: Label
        package let peer: PeerLabel
        /// Nil for a clean end.
        package let failure: ExchangeFailure?
        package let sent: Int64
        package let received: Int64
        /// The peer's client has failed, and all that it wrote is in our client's socket.
        package let isDrained: Bool
    }

    package let id: String
    package let name: Label
    package let peer: Peer
    let channel: Channel
    /// Nil for a stream that we opened.
    let listener: Streams.Listener?
    var peerKnowsFailedEnd = false

    private let loop: any EventLoop
    private var pump: StreamPump?
    private var observers: [Int: (Outcome) -> Void]? = [:]
    private var lastObserver = 0

    init(name: Label, peer: Peer, channel: Channel, listener: Streams.Listener?, loop: any EventLoop) {
        self.name = name
        self.peer = peer
        self.channel = channel
        self.listener = listener
        self.loop = loop
        id = loop.randomNonce().description
        channel.isBulk = true
    }

    package var isJoined: Bool { pump != nil }
    /// It waits for a client here to accept it.
    package var isOffered: Bool { listener != nil && pump == nil }
    /// The client has vouched for both directions, and so is no longer needed.
    package var isConfirmed: Bool { pump?.isEndConfirmed == true && pump?.isReadingConfirmed == true }

    /// Observers are called in order, before the client's socket is shut. Returns a key for `forgetObserver`.
    @discardableResult
    package func whenEnded(_ observer: @escaping (Outcome) -> Void) -> Int {
        lastObserver += 1
        observers?[lastObserver] = observer
        return lastObserver
    }

    package func forgetObserver(_ key: Int) { observers?[key] = nil }

    /// `unread` is what the client has written already. Nothing moves until `start`.
    package func join(_ socket: FileDescriptor, unread: [UInt8], needsConfirming: Bool) throws(SystemError) {
        if listener != nil { channel.write([1]) }
        channel.window = peer.quota.streamWindow
        pump = try StreamPump(
            channel, socket: socket, unread: unread, needsConfirming: needsConfirming,
            peerKnowsFailedEnd: peerKnowsFailedEnd, loop: loop
        ) { [weak self] in self?.end(failure: $0) }
    }

    package func start() { pump?.advance() }

    /// The client means the end of its input.
    package func confirmEnd() { pump?.isEndConfirmed = true }

    /// The client has dealt with all that it was sent.
    package func confirmReading() { pump?.isReadingConfirmed = true }

    /// Breaks the stream once the peer's client has all that ours wrote, if the peer can tell such an end.
    package func endInFailure() {
        guard peerKnowsFailedEnd, let pump else { return abort(.cancelled) }
        pump.endInFailure()
    }

    package func abort(_ reason: PeerError.Name) {
        if let pump { return pump.abort(reason) }
        channel.abort(reason)
        end(failure: .ours(reason))
    }

    func end(failure: ExchangeFailure?) {
        let outcome = Outcome(
            name: name, peer: peer.label, failure: failure, sent: pump?.sent ?? 0,
            received: pump?.received ?? 0,
            isDrained: pump?.isDrained == true)
        for (_, observer) in (observers.take() ?? [:]).sorted(by: { $0.key < $1.key }) { observer(outcome) }
    }
}

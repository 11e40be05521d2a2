import Linux
import Model
import Runtime
import Session

/// Copies between a client's socket and a channel, both ways, each no faster than its reader reads.
///
/// We end the channel only when both directions have ended and our client has had everything, so the
/// other side's clean end is a receipt. Ending it sooner, without the last chunk, says
/// that our client failed.
final class StreamPump {
    private static let readBytes = 256 << 10

    private(set) var sent: Int64 = 0
    private(set) var received: Int64 = 0
    /// The peer's client has failed, and all that it wrote is in the socket.
    private(set) var isDrained = false
    /// The client has said that the end of its input is meant.
    var isEndConfirmed: Bool { didSet { advance() } }
    /// The client has said that it has dealt with all that it was sent.
    var isReadingConfirmed: Bool { didSet { advance() } }

    private let channel: Channel
    private let socket: FileDescriptor
    private let peerKnowsFailedEnd: Bool
    private var watch: (any Watch)?
    private var reader = ChunkReader()
    private var hasInputEnded = false
    private var hasClientFailed = false
    private var hasSentEnd = false
    private var hasDeliveredEnd = false
    private var completion: ((ExchangeFailure?) -> Void)?

    /// `completion` gets nil for a clean end. Call `advance` to start.
    init(
        _ channel: Channel, socket: FileDescriptor, unread: [UInt8], needsConfirming: Bool,
        peerKnowsFailedEnd: Bool, loop: any EventLoop, completion: @escaping (ExchangeFailure?) -> Void
    ) throws(SystemError) {
        self.channel = channel
        self.socket = socket
        self.completion = completion
        self.peerKnowsFailedEnd = peerKnowsFailedEnd
        isEndConfirmed = !needsConfirming
        isReadingConfirmed = !needsConfirming
        watch = try loop.watch(socket, for: .readable) { [weak self] _ in self?.advance() }
        channel.onChange = { [weak self] in self?.advance() }
        socket.widenSendBuffer()
        channel.writeChunk(unread[...])
        sent = Int64(unread.count)
    }

    func abort(_ reason: PeerError.Name) { finish(.ours(reason), telling: reason) }

    /// What the client writes up to its end of file is still sent. The peer then aborts the channel.
    func endInFailure() {
        guard !hasSentEnd else { return abort(.cancelled) }
        hasClientFailed = true
        advance()
    }

    func advance() {
        guard completion != nil else { return }
        if let failure = channel.failure { return finish(.theirs(failure)) }
        let isBlocked: Bool
        do {
            isBlocked = try deliver()
            try collect()
        } catch {
            return abort(.cancelled)
        }
        if hasSentEnd, hasDeliveredEnd, isReadingConfirmed { channel.end() }
        if hasClientFailed, hasInputEnded { channel.end() }
        if channel.hasPeerEnded, !hasDeliveredEnd, !isBlocked {
            isDrained = peerKnowsFailedEnd
            return finish(
                .theirs(isDrained ? .streamBroken : .protocolError),
                telling: isDrained ? .cancelled : .protocolError)
        }
        if channel.isFinished, hasDeliveredEnd { return finish(hasSentEnd ? nil : .theirs(.protocolError)) }
        var interest: Readiness = isBlocked ? .writable : []
        if !hasInputEnded, channel.room > 0 { interest.insert(.readable) }
        watch?.interest = interest
        // A hang-up is reported whether we ask or not.
        watch?.isPaused = interest.isEmpty
    }

    /// True if the socket is full.
    private func deliver() throws(SystemError) -> Bool {
        while case let wanted = reader.peek(channel).count, wanted > 0 {
            let count = try socket.send(channel.incoming.prefix(wanted))
            reader.consume(count, from: channel)
            received += Int64(count)
            if count < wanted { return true }
        }
        if reader.isAtEnd, !hasDeliveredEnd {
            socket.shutDownWriting()
            hasDeliveredEnd = true
        }
        return false
    }

    private func collect() throws(SystemError) {
        if !hasInputEnded, channel.room > 0,
            let bytes = try socket.readNow(upTo: min(max(channel.room, 16 << 10), Self.readBytes))
        {
            channel.writeChunk(bytes[...])
            sent += Int64(bytes.count)
            hasInputEnded = bytes.isEmpty
        }
        if hasInputEnded, isEndConfirmed, !hasClientFailed, !hasSentEnd {
            channel.endChunks()
            hasSentEnd = true
        }
    }

    private func finish(_ failure: ExchangeFailure?, telling reason: PeerError.Name = .cancelled) {
        guard let completion = completion.take() else { return }
        channel.abort(reason)
        completion(failure)
        watch = nil
        socket.shutDownBoth()
    }
}

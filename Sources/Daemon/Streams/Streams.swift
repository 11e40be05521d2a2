import ControlProtocol
import Linux
import Model
import Session

/// Named byte streams: who listens, which wait to be accepted, and which are running.
final class Streams {
    private static let maxStreams = 512
    private static let maxPerGuest = 8
    private static let trustedWindow = 1 << 20
    private static let rememberedOutcomes = 1024

    final class Stream {
        let id = Nonce.random().description
        let peer: Peer
        let channel: Channel
        fileprivate(set) var pump: StreamPump?
        /// It stands on the peer being trusted.
        fileprivate var needsTrust = false
        fileprivate var peerKnowsFailedEnd = false
        fileprivate weak var listener: ControlConnection?
        fileprivate var waiters: [Call] = []
        fileprivate var onEnd: (() -> Void)?

        var isOffered: Bool { listener != nil && pump == nil }

        fileprivate init(peer: Peer, channel: Channel) { (self.peer, self.channel) = (peer, channel) }
    }

    private let node: Node
    private var listeners: [Label: (connection: ControlConnection, audience: Audience)] = [:]
    private var streams: [String: Stream] = [:]
    private var outcomes: [String: Result<JSONObject, PeerError>] = [:]
    private var outcomeOrder = Queue<String>()

    init(node: Node, roster: Roster) {
        self.node = node
        roster.changeObservers.append { [unowned self] peer in
            guard !peer.isTrusted else { return }
            for stream in streams.values where stream.peer === peer && stream.needsTrust {
                abort(stream, .notTrusted)
            }
        }
    }

    subscript(id: String) -> Stream? { streams[id] }

    func listen(to name: Label, for audience: Audience, on connection: ControlConnection) throws(PeerError) {
        guard listeners[name] == nil, listeners.count < Self.maxStreams else {
            throw PeerError(
                .busy,
                "something listens to the stream \(name.text.quoted) already, or too many names are taken")
        }
        listeners[name] = (connection, audience)
        connection.isListening = true
        connection.whenClosed { [self, unowned connection] in
            listeners[name] = nil
            for stream in streams.values where stream.pump == nil && stream.listener === connection {
                abort(stream, .noListener)
            }
        }
    }

    func incoming(_ channel: Channel, from peer: Peer) {
        guard let name = try? Label(Fields(reading: channel.header[...]).text(1)) else {
            return channel.abort(.protocolError)
        }
        guard let (connection, audience) = listeners[name] else { return channel.abort(.noListener) }
        if let refusal = audience.refusal(of: peer) { return channel.abort(refusal) }
        let isCrowded =
            !peer.isTrusted
            && (streams.count >= Self.maxStreams / 2
                || streams.values.count { $0.peer === peer } >= Self.maxPerGuest)
        guard streams.count < Self.maxStreams, !isCrowded, !connection.isBacklogged, peer.readyAt <= node.now
        else { return channel.abort(.busy) }
        peer.spend(0)
        let stream = add(channel, peer: peer)
        stream.needsTrust = !audience.allowsGuests
        stream.listener = connection
        stream.peerKnowsFailedEnd = peer.supports(.failedEnd)
        channel.onChange = { [unowned self, unowned channel, weak stream] in
            if let stream, let failure = channel.failure { abort(stream, failure) }
        }
        connection.write(
            .streamIncoming,
            [
                "id": stream.id, "from": peer.id, "name": peer.record.name, "trusted": peer.isTrusted,
                "stream": name,
            ])
    }

    /// `completion` is called once a listener has accepted, or cannot.
    func open(_ name: Label, to peer: Peer, completion: @escaping (Result<Stream, PeerError>) -> Void)
        throws(PeerError) -> Stream
    {
        var fields = Fields()
        fields.add(1, text: name.text)
        guard streams.count < Self.maxStreams,
            let channel = peer.session.multiplexer?.open(.stream, header: fields.encoded)
        else {
            throw PeerError(.busy, "there are \(Self.maxStreams) streams already")
        }
        let stream = add(channel, peer: peer)
        channel.onChange = { [unowned self, unowned channel, weak stream] in
            guard let stream else { return }
            if !channel.incoming.isEmpty {
                channel.consume(1)
                stream.peerKnowsFailedEnd = peer.supports(.failedEnd)
                completion(.success(stream))
            } else if let failure = channel.failure ?? (channel.hasPeerEnded ? .protocolError : nil) {
                abort(stream, failure)
                completion(.failure(Self.explain(failure, name: name, peer: peer)))
            }
        }
        return stream
    }

    /// Joins the stream to the call's socket and answers the call.
    func start(_ stream: Stream, over path: DataPath, needsConfirming: Bool, for call: Call) {
        let result: JSONObject = ["id": stream.id, "peer": stream.peer.id, "name": stream.peer.name]
        let owner = call.connection
        let (socket, unread): (FileDescriptor, [UInt8])
        switch path {
        case .descriptor(let descriptor):
            (socket, unread) = (descriptor, [])
        case .connection:
            guard let raw = call.detach() else { return abort(stream, .cancelled) }
            raw.reply(.success(result))
            (socket, unread) = (raw.socket, raw.unread)
        }
        if stream.listener != nil { stream.channel.write([1]) }
        if stream.peer.isTrusted { stream.channel.window = Self.trustedWindow }
        do {
            stream.pump = try StreamPump(
                stream.channel, socket: socket, unread: unread, needsConfirming: needsConfirming,
                peerKnowsFailedEnd: stream.peerKnowsFailedEnd, loop: node.loop
            ) {
                [unowned self, unowned stream, weak owner] failure in
                let error = failure.map { Self.explain($0, name: nil, peer: stream.peer) }
                if let error {
                    var fields: JSONObject = ["id": stream.id, "error": error]
                    if stream.pump?.isDrained == true { fields["drained"] = true.json }
                    owner?.write(.streamBroken, fields)
                    owner?.flush()
                }
                end(stream, error: error)
            }
        } catch {
            abort(stream, .cancelled)
            return call.fail(.invalid("the descriptor is not usable: \(error)"))
        }
        call.reply(result)
        if needsConfirming {
            let key = owner?.whenClosed { [weak stream] in
                // Once it has confirmed both directions, the client is no longer needed.
                guard let pump = stream?.pump, !pump.isEndConfirmed || !pump.isReadingConfirmed else {
                    return
                }
                pump.abort(.cancelled)
            }
            stream.onEnd = { [weak owner] in owner?.forgetCloseHandler(key) }
        }
        stream.pump?.advance()
    }

    func wait(for id: String, call: Call) throws(PeerError) {
        if let outcome = outcomes[id] { return call.finish(with: outcome) }
        let stream = try running(id)
        stream.waiters.append(call)
        call.atEnd { [weak stream, weak call] in stream?.waiters.removeAll { $0 === call } }
        stream.pump?.isReadingConfirmed = true
    }

    /// Fails with how it broke, if it has.
    func running(_ id: String) throws(PeerError) -> Stream {
        if let stream = streams[id] { return stream }
        if case .failure(let error)? = outcomes[id] { throw error }
        throw PeerError(.notFound, "there is no stream with the ID \(id.quoted)")
    }

    /// Breaks the stream once the peer's client has all that ours wrote, if the peer can tell such an end.
    func endInFailure(_ stream: Stream) {
        guard stream.peerKnowsFailedEnd, let pump = stream.pump else { return abort(stream, .cancelled) }
        pump.endInFailure()
    }

    func abort(_ stream: Stream, _ reason: PeerError.Name) {
        if let pump = stream.pump { return pump.abort(reason) }
        stream.channel.abort(reason)
        end(stream, error: Self.explain(reason, name: nil, peer: stream.peer))
    }

    private func add(_ channel: Channel, peer: Peer) -> Stream {
        let stream = Stream(peer: peer, channel: channel)
        channel.isBulk = true
        streams[stream.id] = stream
        return stream
    }

    private func end(_ stream: Stream, error: PeerError?) {
        guard streams.removeValue(forKey: stream.id) != nil else { return }
        node.loop.afterThisEvent { withExtendedLifetime(stream) {} }
        let outcome: Result<JSONObject, PeerError> =
            error.map { .failure($0) }
            ?? .success([
                "sent": JSON.integer(stream.pump?.sent ?? 0),
                "received": JSON.integer(stream.pump?.received ?? 0),
            ])
        outcomes[stream.id] = outcome
        outcomeOrder.append(stream.id)
        if outcomeOrder.count > Self.rememberedOutcomes, let oldest = outcomeOrder.popFirst() {
            outcomes[oldest] = nil
        }
        stream.onEnd?()
        for call in stream.waiters { call.finish(with: outcome) }
    }

    private static func explain(_ reason: PeerError.Name, name: Label?, peer: Peer) -> PeerError {
        switch reason {
        case .noListener:
            PeerError(
                reason,
                "nothing on \(peer.label) listens to \(name?.text.quoted ?? "the stream"); run `peerctl listen` there"
            )
        case .notTrusted:
            PeerError(
                reason,
                "streams with \(peer.label) need the listener's trust; pair with it, or give `listen` --guests"
            )
        case .declined:
            PeerError(
                reason,
                "the listener on \(peer.label) declined the stream; it may be in use, or have a --from for other peers"
            )
        case .streamBroken: PeerError(reason, "the stream with \(peer.label) broke: the program there failed")
        case .busy: PeerError(reason, "\(peer.label) has too many streams; try again")
        case .peerUnreachable: PeerError(reason, "the stream broke: the session with \(peer.label) ended")
        case .cancelled:
            PeerError(
                .streamBroken, "the stream with \(peer.label) broke: one end went away before it had finished"
            )
        default: PeerError(reason, "the stream with \(peer.label) broke (\(reason.text))")
        }
    }
}

import ControlProtocol
import Exchanges
import Linux
import Mesh
import Model

/// The methods for byte streams.
final class StreamMethods: MethodGroup {
    let context: MethodContext
    private let streams: Streams

    init(_ streams: Streams, _ context: MethodContext) {
        self.streams = streams
        self.context = context
    }

    func register(with router: Router) {
        router.on(Methods.streamOpen, open)
        router.on(Methods.streamListen, listen)
        router.on(Methods.streamAccept, accept)
        router.on(Methods.streamWait, wait)
        router.on(Methods.streamEnd) { [self] parameters, call in
            let stream = try running(parameters.id, for: call.user)
            if parameters.hasFailed { stream.endInFailure() } else { stream.confirmEnd() }
            call.reply()
        }
        for (method, reason) in [
            (Methods.streamDecline, PeerError.Name.declined), (Methods.streamAbort, .cancelled),
        ] {
            router.on(method) { [streams] parameters, call in
                if let stream = streams[parameters.id], call.user.sees(streamNamed: stream.name) {
                    stream.abort(reason)
                }
                call.reply()
            }
        }
    }

    private func listen(_ parameters: StreamListenParameters, _ call: Call<ListenReply>) throws {
        let name = parameters.name
        try listen(to: parameters.audience, for: call) { [streams] audience, connection in
            let user = connection.user
            try user.require(.read, on: name.text)
            guard streams.add(connection, for: name, audience: audience) else {
                throw PeerError(
                    .busy,
                    "something listens to the stream \(name.text.quoted) already, or too many names are taken"
                )
            }
            connection.close(unless: { user.may(.read, on: name.text) })
            connection.whenClosed { streams.removeListener(for: name) }
        }
    }

    private func open(_ parameters: StreamOpenParameters, _ call: Call<StreamReply>) throws {
        try call.require(.stream, on: parameters.name.text)
        let path = try socketPath(parameters.endpoint, for: call)
        let timeout = parameters.timeout ?? Limits.sendTimeout
        let deadline = runtime.now + timeout
        find(parameters.peer, need: .connection, timeout: timeout, allowsOwnID: true, for: call) {
            [self] peer in
            let opened = streams.open(parameters.name, to: peer) { [self, weak call] stream in
                if let call {
                    start(stream, over: path, needsConfirming: parameters.endpoint.needsConfirming, for: call)
                }
            }
            guard let stream = opened else {
                throw PeerError(.busy, "there are \(Streams.maxCount) streams already")
            }
            stream.whenEnded { [weak call] outcome in
                if let failure = outcome.failure {
                    call?.fail(failure.explained(asStreamWith: outcome.peer, name: parameters.name))
                }
            }
            call.expire(at: deadline, on: runtime.loop) {
                PeerError(.timeout, "\(peer.label) did not accept the stream in time")
            }
            // This waits for the event's end, by when a stream that is starting has been joined.
            call.atEnd { [loop = runtime.loop] in
                loop.afterThisEvent { if !stream.isJoined { stream.abort(.cancelled) } }
            }
        }
    }

    private func accept(_ parameters: StreamAcceptParameters, _ call: Call<StreamReply>) throws {
        let stream = try running(parameters.id, for: call.user)
        guard stream.isOffered, call.user.may(.read, on: stream.name.text) else {
            throw PeerError(.notFound, "that stream is not waiting to be accepted")
        }
        let path = try socketPath(parameters.endpoint, for: call)
        start(stream, over: path, needsConfirming: parameters.endpoint.needsConfirming, for: call)
    }

    /// Joins the stream to the call's socket, and answers the call.
    private func start(
        _ stream: Stream, over path: DataPath, needsConfirming: Bool, for call: Call<StreamReply>
    ) {
        let reply = StreamReply {
            $0.id = stream.id
            $0.peer = stream.peer.id
            $0.name = stream.peer.name?.text
        }
        let owner = call.connection
        let permit = call.user.permit(stream.isOffered ? .read : .stream, on: stream.name.text) {
            [weak stream] in
            stream?.abort(.notAllowed)
        }
        stream.whenEnded { _ in withExtendedLifetime(permit) {} }
        do {
            switch path {
            case .descriptor(let socket):
                try stream.join(socket, unread: [], needsConfirming: needsConfirming)
            case .connection:
                guard let raw = call.detach() else { return stream.abort(.cancelled) }
                raw.reply(.success(reply))
                try stream.join(raw.socket, unread: raw.unread, needsConfirming: needsConfirming)
            }
        } catch {
            call.fail(PeerError.invalid("the descriptor is not usable: \(error)"))
            return stream.abort(.cancelled)
        }
        call.reply(reply)
        let closeHandler = owner?.whenClosed { [weak stream] in
            if stream?.isConfirmed == false { stream?.abort(.cancelled) }
        }
        stream.whenEnded { [weak owner] outcome in
            owner?.forgetCloseHandler(closeHandler)
            guard let failure = outcome.failure else { return }
            owner?.write(
                .streamBroken,
                BrokenStream {
                    $0.id = reply.id
                    $0.error = failure.explained(asStreamWith: outcome.peer)
                    $0.isDrained = outcome.isDrained
                })
            owner?.flush()
        }
        stream.start()
    }

    private func wait(_ parameters: Identified, _ call: Call<StreamTotals>) throws {
        func finish(_ outcome: Stream.Outcome) {
            if let failure = outcome.failure {
                return call.fail(failure.explained(asStreamWith: outcome.peer))
            }
            call.reply {
                $0.sent = outcome.sent
                $0.received = outcome.received
            }
        }
        if let outcome = streams.outcome(of: parameters.id), call.user.sees(streamNamed: outcome.name) {
            return finish(outcome)
        }
        let stream = try running(parameters.id, for: call.user)
        let observer = stream.whenEnded(finish)
        call.atEnd { [weak stream] in stream?.forgetObserver(observer) }
        stream.confirmReading()
    }

    /// Fails with how it broke, if it has.
    private func running(_ id: String, for user: LocalUser) throws(PeerError) -> Stream {
        if let stream = streams[id], user.sees(streamNamed: stream.name) { return stream }
        if let outcome = streams.outcome(of: id), user.sees(streamNamed: outcome.name),
            let failure = outcome.failure
        {
            throw failure.explained(asStreamWith: outcome.peer)
        }
        throw PeerError(.notFound, "there is no stream with the ID \(id.quoted)")
    }

    private func socketPath(_ endpoint: StreamEndpointParameters, for call: AnyCall) throws -> DataPath {
        guard try call.descriptor?.status().isSocket != false else {
            throw PeerError.invalid("a stream's descriptor must be a socket, such as one end of a socketpair")
        }
        return try DataPath(call, needsConfirming: endpoint.needsConfirming)
    }
}

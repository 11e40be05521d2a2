import ControlProtocol
import Model

/// The methods for byte streams.
struct StreamMethods: MethodGroup {
    let services: Services

    init(_ services: Services) { self.services = services }

    private var streams: Streams { services.streams }

    func register(with router: Router) {
        router.on(.streamOpen, open)
        router.on(.streamAccept, accept)
        router.on(.streamWait) { try streams.wait(for: $0.params.required("id"), call: $0) }
        router.on(.streamListen) { call in
            let name: Label = try call.params.required("name")
            try listen(for: call) { audience, connection throws(PeerError) in
                try streams.listen(to: name, for: audience, on: connection)
            }
        }
        router.on(.streamEnd) { call in
            let stream = try streams.running(call.params.required("id"))
            if try call.params.optional("failed") == true {
                streams.endInFailure(stream)
            } else {
                stream.pump?.isEndConfirmed = true
            }
            call.reply()
        }
        for (method, reason) in [(Method.streamDecline, PeerError.Name.declined), (.streamAbort, .cancelled)]
        {
            router.on(method) { call in
                if let stream = streams[try call.params.required("id")] { streams.abort(stream, reason) }
                call.reply()
            }
        }
    }

    private func open(_ call: Call) throws {
        let (name, query): (Label, String) = (
            try call.params.required("name"), try call.params.required("peer")
        )
        let (timeout, needsConfirming) = (
            try call.timeout(default: Limits.sendTimeout), try call.params.optional("confirm") ?? false
        )
        let (path, deadline) = (try socketPath(call), node.now + timeout)
        lookup.connect(query, for: call, timeout: timeout) { peer in
            do throws(PeerError) {
                let stream = try streams.open(name, to: peer) { [weak call] result in
                    guard let call, let stream = call.value(of: result) else { return }
                    streams.start(stream, over: path, needsConfirming: needsConfirming, for: call)
                }
                call.expire(at: deadline, on: node.loop) {
                    PeerError(.timeout, "\(peer.label) did not accept the stream in time")
                }
                // After the event, by when a stream that is starting has its pump.
                call.atEnd {
                    node.loop.afterThisEvent { if stream.pump == nil { streams.abort(stream, .cancelled) } }
                }
            } catch {
                call.fail(error)
            }
        }
    }

    private func accept(_ call: Call) throws {
        let stream = try streams.running(call.params.required("id"))
        guard stream.isOffered else {
            throw PeerError(.notFound, "that stream is not waiting to be accepted")
        }
        streams.start(
            stream, over: try socketPath(call), needsConfirming: try call.params.optional("confirm") ?? false,
            for: call)
    }

    private func socketPath(_ call: Call) throws -> DataPath {
        guard try call.descriptor?.status().isSocket != false else {
            throw PeerError.invalid("a stream's descriptor must be a socket, such as one end of a socketpair")
        }
        return try DataPath(call)
    }
}

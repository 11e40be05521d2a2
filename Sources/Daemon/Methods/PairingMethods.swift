import ControlProtocol
import Model
import Systemd

/// `pair.start` and `pair.confirm`. A pairing belongs to the connection that started it.
final class PairingMethods: MethodGroup {
    private final class Progress {
        let attempt: Pairing.Attempt
        weak var connection: ControlConnection?
        /// The call that is waiting for news.
        var call: Call?
        /// A failure that no call was waiting for.
        var failure: PeerError?
        var timer: Timer?

        init(_ attempt: Pairing.Attempt, call: Call) {
            (self.attempt, self.call, connection) = (attempt, call, call.connection)
        }
    }

    let services: Services
    private var progress: [PeerID: Progress] = [:]

    init(_ services: Services) { self.services = services }

    func register(with router: Router) {
        router.on(.pairStart, start)
        router.on(.pairConfirm, confirm)
    }

    private func start(_ call: Call) throws {
        let query: String = try call.params.required("peer")
        let timeout = try call.timeout(default: .seconds(120))
        let deadline = node.now + timeout
        let search = lookup.find(query, need: .sighting, timeout: timeout) { [self] result in
            do throws(PeerError) {
                let peer = try result.mapError(\.error).get()
                follow(try services.pairing.prepare(with: peer), for: call, until: deadline)
            } catch {
                call.fail(error)
            }
        }
        call.atEnd(search.cancel)
    }

    private func follow(_ attempt: Pairing.Attempt, for call: Call, until deadline: Instant) {
        let (state, peer, pairing) = (Progress(attempt, call: call), attempt.peer, services.pairing)
        progress[peer.id] = state
        state.timer = Timer(on: node.loop) {
            let cause =
                attempt.code != nil
                ? "the code was not confirmed on both sides"
                : peer.isConnected ? "`peerctl pair` was not run on \(peer.label)" : peer.outreach.obstacle
            pairing.end(attempt, PeerError(.timeout, "timed out pairing: \(cause)"))
        }
        state.timer?.fire(at: deadline)
        attempt.onCode = { state.call.take()?.reply(["peer": peer.id, "name": peer.name, "code": $0]) }
        attempt.onEnd = { [roster] error in
            state.timer = nil
            if let error {
                state.failure = error
                return state.call.take()?.fail(error) ?? ()
            }
            let call = state.call.take()
            roster.trust(peer) { call?.finish(with: $0.map { ["peer": peer.summary] }) }
        }
        call.connection?.whenClosed { [self] in
            pairing.end(attempt, PeerError(.cancelled, "the client has gone"))
            if progress[peer.id] === state { progress[peer.id] = nil }
        }
        pairing.begin(attempt)
    }

    private func confirm(_ call: Call) throws {
        let (id, matches): (PeerID, Bool) = (
            try call.params.required("peer"), try call.params.required("match")
        )
        guard let state = progress[id], state.connection === call.connection, state.attempt.code != nil else {
            throw PeerError(
                .notFound, "this connection has been given no code for that peer; call pair.start first")
        }
        progress[id] = nil
        if let failure = state.failure { throw failure }
        state.call = call
        guard matches else {
            return services.pairing.end(
                state.attempt, PeerError(.declined, "the pairing was declined; nothing is trusted"))
        }
        services.pairing.confirm(state.attempt)
    }
}

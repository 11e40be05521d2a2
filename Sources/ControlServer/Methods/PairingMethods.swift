import ControlProtocol
import Mesh
import Model

/// `pair.start` and `pair.confirm`. A pairing belongs to the connection that started it.
final class PairingMethods: MethodGroup {
    private final class Progress {
        let attempt: Pairing.Attempt
        weak var connection: ControlConnection?
        var confirmation: Call<PeerReply>?
        /// A failure that came before `pair.confirm` did.
        var failure: PeerError?

        init(_ attempt: Pairing.Attempt, connection: ControlConnection?) {
            self.attempt = attempt
            self.connection = connection
        }
    }

    let context: MethodContext
    private var progress: [PeerID: Progress] = [:]

    init(_ context: MethodContext) {
        self.context = context
        mesh.pairing.onRequest = { [weak events = context.events] peer in
            peer.log(.info, "\(peer.label) wants to pair; answer with `sudo peerctl pair \(peer.id.short)`")
            let request = PairingRequest {
                $0.from = peer.id
                $0.name = peer.name?.text
            }
            events?.publish(Event(.pairing, about: peer.subject, request))
        }
    }

    func register(with router: Router) {
        router.on(Methods.pairStart, start)
        router.on(Methods.pairConfirm, confirm)
    }

    private func start(_ parameters: PairStartParameters, _ call: Call<PairStartReply>) {
        let timeout = parameters.timeout ?? .seconds(120)
        let deadline = runtime.now + timeout
        find(parameters.peer, need: .sighting, timeout: timeout, for: call) { [self] peer in
            do throws(PairingFailure) {
                follow(try mesh.pairing.start(with: peer, until: deadline), for: call)
            } catch {
                call.fail(error.explained(with: peer))
            }
        }
    }

    private func follow(_ attempt: Pairing.Attempt, for call: Call<PairStartReply>) {
        let peer = attempt.peer
        let state = Progress(attempt, connection: call.connection)
        progress[peer.id] = state
        attempt.onCode = { code in
            call.reply {
                $0.peer = peer.id
                $0.name = peer.name?.text
                $0.code = code
            }
        }
        attempt.onEnd = { [self] failure in
            guard let error = failure?.explained(with: peer, hasCode: attempt.hasCode) else {
                return roster.trust(peer) { [self] in state.confirmation?.finish($0) { reply(about: peer) } }
            }
            state.failure = error
            (state.confirmation ?? call as AnyCall).fail(error)
        }
        call.connection?.whenClosed { [self] in
            mesh.pairing.abort(attempt, .cancelled)
            if progress[peer.id] === state { progress[peer.id] = nil }
        }
    }

    private func confirm(_ parameters: PairConfirmParameters, _ call: Call<PeerReply>) throws {
        guard let state = progress[parameters.peer], state.connection === call.connection,
            state.attempt.hasCode
        else {
            throw PeerError(
                .notFound, "this connection has been given no code for that peer; call pair.start first")
        }
        progress[parameters.peer] = nil
        if let failure = state.failure { throw failure }
        state.confirmation = call
        if parameters.isMatch {
            mesh.pairing.confirm(state.attempt)
        } else {
            mesh.pairing.abort(state.attempt, .declined)
        }
    }
}

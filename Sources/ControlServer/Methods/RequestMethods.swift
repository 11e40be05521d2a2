import ControlProtocol
import Exchanges
import Mesh
import Model
import Session

/// The methods that ask peers and answer them.
final class RequestMethods: MethodGroup {
    /// Turns the answers to one `request.send` into its results, and into events if it is streamed.
    private final class Answers {
        private let id: String
        private let isStreamed: Bool
        private weak var call: AnyCall?
        /// All the answers share the reply's one line, unless each goes out on its own.
        private var room = Limits.controlLineBytes - (2 << 20)

        init(id: String, isStreamed: Bool, call: AnyCall) {
            self.id = id
            self.isStreamed = isStreamed
            self.call = call
        }

        func add(_ result: Result<Exchange.Part, PeerError>, from peer: PeerID?, name: String)
            -> RequestOutcome
        {
            var outcome = RequestOutcome()
            do {
                outcome = try admit(result.get())
            } catch {
                outcome.error = error
            }
            outcome.peer = peer
            outcome.name = name
            guard isStreamed else { return outcome }
            call?.connection?.write(
                .answer,
                StreamedAnswer {
                    $0.id = id
                    $0.outcome = outcome
                })
            outcome.body = nil
            outcome.errorOutput = []
            return outcome
        }

        private func admit(_ answer: Exchange.Part) throws(PeerError) -> RequestOutcome {
            guard call?.connection?.isOverwhelmed != true else {
                throw PeerError(.busy, "the answer was dropped, because this connection is not being read")
            }
            let outcome = RequestOutcome {
                $0.status = .answered
                $0.exitStatus = Int(answer.status)
                $0.body = answer.body
                $0.errorOutput = answer.errorOutput
            }
            guard !isStreamed else { return outcome }
            // Six bytes for each is the most that a body can take, and spares writing a small one twice.
            let size = answer.body.count + answer.errorOutput.count < 256 ? 6 * 256 : outcome.json.line.count
            guard size <= room else {
                throw PeerError(.tooLarge, "the answers do not fit one line; ask with \"stream\"")
            }
            if let claim = call?.memory {
                let bytes = answer.body.count + answer.errorOutput.count
                guard bytes < 256 || claim.account.admits(bytes) else {
                    throw claim.account.budget.shortage("the answer was dropped")
                }
                claim.bytes += bytes
            }
            room -= size
            return outcome
        }
    }

    let context: MethodContext
    private let responders: Responders
    private var counter = 0

    init(_ responders: Responders, _ context: MethodContext) {
        self.responders = responders
        self.context = context
    }

    func register(with router: Router) {
        router.on(Methods.requestSend, send)
        router.on(Methods.requestListen, listen)
        router.on(Methods.requestReply, reply)
    }

    private func listen(_ parameters: RequestListenParameters, _ call: Call<ListenReply>) throws {
        let topic = try TopicFilter(parameters.topic)
        try listen(to: parameters.audience, for: call) { [responders] audience, connection in
            let user = connection.user
            let topics = try user.narrow([topic])
            guard responders.add(connection, for: TopicScope(topics), audience: audience) else {
                throw PeerError(.busy, "there are \(Responders.maxCount) responders already")
            }
            connection.close(unless: { (try? user.narrow([topic])) == topics })
            connection.whenClosed { responders.remove(connection) }
        }
    }

    private func reply(_ parameters: ReplyParameters, _ call: Call<NoMembers>) throws {
        guard let status = UInt8(exactly: parameters.exitStatus) else {
            throw PeerError.invalid("\"exit_status\" must be from 0 to 255")
        }
        try checkSize(of: parameters.errorOutput, called: "error output", limit: Limits.errorOutputBytes)
        try checkSize(of: parameters.body)
        let isTaken = responders.reply(
            to: parameters.id, body: parameters.body, errorOutput: parameters.errorOutput, status: status,
            from: call.connection)
        guard isTaken else {
            throw PeerError(
                .notFound,
                "no request with the ID \(parameters.id.quoted) waits here; its sender may have given up")
        }
        call.reply()
    }

    private func send(_ parameters: RequestParameters, _ call: Call<AnswersReply>) throws {
        try checkSize(of: parameters.body)
        let recipients = try Recipients(parameters.recipients)
        try call.require(.request, on: parameters.topic.text)
        let timeout = parameters.timeout ?? Limits.sendTimeout
        let deadline = runtime.now + timeout
        counter += 1
        let id = "\(mesh.localPeer.run)-r\(counter)"
        let answers = Answers(id: id, isStreamed: parameters.isStreamed, call: call)
        let leftOut = mesh.addressing.leftOut(of: recipients, isQueued: false)
        let body = SharedBytes(parameters.body, claim: MemoryClaim(on: MemoryAccount(in: runtime.memory)))
        let pending = mesh.addressing.fanOut(to: recipients, need: .connection, timeout: timeout) { miss in
            answers.add(.failure(miss.explained), from: miss.peer?.id, name: miss.name)
        } job: { [loop = runtime.loop, topic = parameters.topic] peer, done in
            let request = OutgoingRequest(body, topic: topic, to: peer, deadline: deadline, loop: loop) {
                result in
                let answer = result.mapError { $0.explained(asRequestTo: peer.label, topic: topic) }
                done(answers.add(answer, from: peer.id, name: peer.name?.text ?? ""))
            }
            call.atEnd(request.withdraw)
        } completion: { result in
            guard let outcomes = call.value(of: result) else { return }
            let reply = AnswersReply(
                id: id, results: outcomes, addressed: outcomes.map(\.peer), leftOut: leftOut)
            call.finish(reply.failing(with: outcomes.compactMap(\.error)))
        }
        call.atEnd(pending.cancel)
    }
}

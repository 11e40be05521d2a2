import ControlProtocol
import Model
import Session

/// The methods that ask peers and answer them.
final class RequestMethods: MethodGroup {
    private typealias Answer = (fields: JSONObject, error: PeerError?)

    let services: Services
    private var counter = 0

    init(_ services: Services) { self.services = services }

    func register(with router: Router) {
        router.on(.requestSend, send)
        router.on(.requestListen, listen)
        router.on(.requestReply, reply)
    }

    private func listen(_ call: Call) throws {
        let topic = try TopicFilter(call.params.required("topic"))
        try listen(for: call) { [services] audience, connection throws(PeerError) in
            try services.responders.listen(to: topic, for: audience, on: connection)
        }
    }

    private func reply(_ call: Call) throws {
        guard let status = UInt8(exactly: try call.params.optional("exit_status", as: Int.self) ?? 0) else {
            throw PeerError.invalid("\"exit_status\" must be from 0 to 255")
        }
        let errorOutput = try call.params.bytes(ErrorOutput.key) ?? []
        guard errorOutput.count <= ErrorOutput.maxBytes else {
            let limit = ByteCount.spoken(ErrorOutput.maxBytes)
            throw PeerError(
                .tooLarge, "the error output has \(errorOutput.count) bytes; the limit is \(limit)")
        }
        try services.responders.reply(
            to: call.params.required("id"), body: call.messageBody(), errorOutput: errorOutput,
            status: status, from: call.connection)
        call.reply()
    }

    private func send(_ call: Call) throws {
        let (body, topic): ([UInt8], Topic) = (
            try call.messageBody(), try call.params.optional("topic") ?? .none
        )
        let (timeout, isStreamed) = (
            try call.timeout(default: Limits.sendTimeout), try call.params.optional("stream") ?? false
        )
        counter += 1
        let (id, deadline) = ("\(node.run)-r\(counter)", node.now + timeout)
        // All the answers share the reply's one line, unless each goes out on its own.
        var room = Limits.controlLineBytes - (2 << 20)
        func report(_ peer: PeerID?, _ name: String, _ result: Result<Exchange.Part, PeerError>) -> Answer {
            var (fields, content): (JSONObject, JSONObject) = (["peer": peer, "name": name], [:])
            do {
                let answer = try result.get()
                guard call.connection?.isOverwhelmed != true else {
                    throw PeerError(
                        .busy, "the answer was dropped, because this connection is not being read")
                }
                content.appendAnswer(answer.body, errorOutput: answer.errorOutput)
                // Six bytes for each is the most that a body can take, and spares writing a small one twice.
                let isSmall = answer.body.count + answer.errorOutput.count < 256
                if !isStreamed, case let size = isSmall ? 6 * 256 : content.json.line.count {
                    guard size <= room else {
                        throw PeerError(.tooLarge, "the answers do not fit one line; ask with \"stream\"")
                    }
                    room -= size
                }
                fields = fields.appending(["status": "answered", "exit_status": Int(answer.status)])
                if isStreamed {
                    call.connection?.write(.answer, fields.appending(["id": id]).appending(content))
                }
                return (isStreamed ? fields : fields.appending(content), nil)
            } catch {
                let error = error as? PeerError
                fields = fields.appending(["status": "unanswered", "error": error])
                if isStreamed { call.connection?.write(.answer, fields.appending(["id": id])) }
                return (fields, error)
            }
        }
        let recipients = try Recipients(call.params)
        let leftOut = services.addressing.leftOut(of: recipients, isQueued: false)
        let pending = services.addressing.fanOut(
            to: recipients, need: .connection, timeout: timeout,
            missed: { report($0.peer, $0.name, .failure($0.error)) },
            job: { peer, done in
                let question = Question(body, topic: topic, to: peer, deadline: deadline) {
                    done(report(peer.id, peer.name?.text ?? "", $0))
                }
                call.atEnd(question.withdraw)
            },
            completion: { result in
                guard let answers = call.value(of: result) else { return }
                let errors = answers.compactMap(\.error)
                call.finish(
                    leftOut.added(to: Call.answer(id: id, results: answers.map(\.fields), errors: errors)))
            })
        call.atEnd(pending.cancel)
    }
}

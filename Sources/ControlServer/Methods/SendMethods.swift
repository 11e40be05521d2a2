import ControlProtocol
import Mesh
import Messaging
import Model

/// `message.send`.
final class SendMethods: MethodGroup {
    let context: MethodContext
    private let sending: SendService

    init(_ sending: SendService, _ context: MethodContext) {
        self.sending = sending
        self.context = context
    }

    func register(with router: Router) { router.on(Methods.messageSend, send) }

    func measure(in metrics: inout Metrics) {
        metrics.add(
            "messages_sent_total", "Messages sent, once for each recipient, by outcome",
            SendStatus.allCases.map { (["status": $0.rawValue], sending.outcomeCounts[$0] ?? 0) })
    }

    private func send(_ parameters: SendParameters, _ call: Call<SendReply>) throws {
        let options = try Self.options(parameters, client: call.connection?.number ?? 0)
        if let connection = call.connection, connection.hasUnreadInput {
            let decoder =
                connection.decoder as? SendDecoder
                ?? SendDecoder(sending: sending, addressing: mesh.addressing)
            connection.decoder = decoder
            decoder.learn(call.line, options: options, topic: parameters.topic)
        }
        if call.connection?.laggingSends == nil {
            call.connection?.laggingSends = LaggingSends(in: runtime.memory)
        }
        var lag: LaggingSends.Entry?
        let leftOut = mesh.addressing.leftOut(of: options.recipients, isQueued: options.isQueued)
        sending.send { batch in
            let group = batch.addGroup(options) {
                lag = call.connection?.excuse(count: 1, bytes: call.requestBytes, overheadBytes: $0)
                return lag != nil
            } report: {
                call.finish(SendReply.answer($0.firstID, $0.outcomes, leftOut: leftOut))
            }
            batch.add(parameters.body, topic: parameters.topic, key: parameters.key, to: group)
        }
    }

    private static func options(_ parameters: SendParameters, client: Int) throws(PeerError) -> SendOptions {
        let recipients = try Recipients(parameters.recipients)
        try checkSize(of: parameters.body)
        try checkTimeToLive(parameters.ttl)
        guard parameters.delivery == .stored || (!parameters.isQueued && parameters.key == nil) else {
            throw .invalid("only a stored message can have \"queue\" or \"key\"")
        }
        if let key = parameters.key, !(1...Limits.keyBytes).contains(key.utf8.count) {
            throw .invalid("\"key\" has \(key.utf8.count) bytes; use 1 to \(Limits.keyBytes)")
        }
        var options = SendOptions(
            recipients: recipients, delivery: parameters.delivery, isQueued: parameters.isQueued,
            ttl: parameters.ttl,
            timeout: parameters.timeout ?? Limits.sendTimeout, client: client)
        options.hasDefaultTimeout = parameters.timeout == nil && parameters.ttl == nil
        return options
    }
}

import ControlProtocol
import Mesh
import Messaging
import Model
import Publishing
import Runtime
import Security

/// `message.send`.
final class SendMethods: MethodGroup {
    let context: MethodContext
    private let sending: SendService
    private let publishing: PublishingService

    init(_ sending: SendService, publishing: PublishingService, _ context: MethodContext) {
        self.sending = sending
        self.publishing = publishing
        self.context = context
    }

    func register(with router: Router) { router.on(Methods.messageSend, send) }

    func measure(in metrics: inout Metrics) {
        metrics.add(
            "messages_sent_total", "Messages sent, once for each recipient, by outcome",
            SendStatus.allCases.map { (["status": $0.rawValue], sending.outcomeCounts[$0] ?? 0) })
    }

    var hints: [Finding] { publishing.hasPublished ? Finding.oldReleases(lacking: .filters, in: roster) : [] }

    func forget(_ peer: PeerID, completion: @escaping (Forgetting) -> Void) {
        publishing.forget(peer)
        completion(.success { _ in })
    }

    private func send(_ parameters: SendParameters, _ call: Call<SendReply>) throws {
        var options = try Self.options(parameters, client: call.connection?.number ?? 0)
        try call.user.require(.send, on: parameters.topic.text)
        if let manner = options.publishingManner {
            options.recipients.choice = .subscribers(publishing.subscribers(to: parameters.topic, manner).ids)
        }
        if let connection = call.connection, connection.hasUnreadInput {
            let decoder =
                connection.decoder as? SendDecoder
                ?? SendDecoder(sending: sending, publishing: publishing, addressing: mesh.addressing)
            connection.decoder = decoder
            decoder.learn(call.line, options: options, topic: parameters.topic)
        }
        if call.connection?.laggingSends == nil {
            call.connection?.laggingSends = LaggingSends(in: runtime.memory)
        }
        var lag: LaggingSends.Entry?
        let leftOut = mesh.addressing.leftOut(of: options)
        sending.send { batch in
            let group = batch.addGroup(options) {
                lag = call.connection?.excuse(count: 1, bytes: call.requestBytes, overheadBytes: $0)
                return lag != nil
            } report: {
                call.finish(SendReply.answer($0.firstID, $0.outcomes, leftOut: leftOut))
            }
            batch.add(
                parameters.body, topic: parameters.topic,
                key: parameters.key.map { Self.key($0, of: call.user) }, to: group)
        }
    }

    /// A recipient keeps one set of keys for a machine, so a limited user's must not pass for another user's.
    private static func key(_ key: String, of user: LocalUser) -> String {
        guard user.isLimited else { return key }
        let marked = "user:\(user.id):\(key)"
        return marked.utf8.count <= Limits.keyBytes
            ? marked : "user:\(user.id)#\(Base32.encode(sha256(Array(key.utf8))))"
    }

    private static func options(_ parameters: SendParameters, client: Int) throws(PeerError) -> SendOptions {
        let recipients = try Self.recipients(parameters)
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

    /// The subscribers of a published message are left to be filled in.
    private static func recipients(_ parameters: SendParameters) throws(PeerError) -> Recipients {
        let given = parameters.recipients
        guard parameters.isPublished else {
            guard !parameters.allowsGuests else { throw .invalid("\"guests\" is only for \"subscribers\"") }
            return try Recipients(given)
        }
        guard given.to == nil, !given.isAll, given.group == nil, given.role == nil else {
            throw .invalid("give exactly one of \"to\", \"all\", \"group\", \"role\" and \"subscribers\"")
        }
        return Recipients(.subscribers([]), isTrustedOnly: given.isTrustedOnly || !parameters.allowsGuests)
    }
}

extension SendOptions {
    /// Nil unless the messages are published.
    var publishingManner: PublishingService.Manner? {
        guard case .subscribers = recipients.choice else { return nil }
        return .init(delivery: delivery, isQueued: isQueued, allowsGuests: !recipients.isTrustedOnly)
    }
}

extension Addressing {
    func leftOut(of options: SendOptions) -> [LeftOut] {
        leftOut(
            of: options.recipients, isQueued: options.isQueued, skipsAbsent: options.delivery == .unreliable)
    }
}

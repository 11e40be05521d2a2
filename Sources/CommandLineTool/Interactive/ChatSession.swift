import ControlClient
import ControlProtocol
import Linux
import Model

/// A chat's dealings with the daemon, whichever way its lines are read and shown.
final class ChatSession {
    /// Lines that await a receipt. Each holds up to 64 KiB.
    private static let maxUnanswered = 256

    let client: Client
    var show: (ChatLine) throws -> Void
    private let context: Context
    private let topic: Topic
    private var room: ChatRoom
    private var feed: PeerFeed
    private var unanswered: [Int: [UInt8]] = [:]
    private var firstFailure: PeerError.Name?
    private var failures = 0

    init(
        _ context: Context, topic: Topic, history: Int, isTrustedOnly: Bool,
        show: @escaping (ChatLine) throws -> Void
    ) throws {
        self.context = context
        self.topic = topic
        self.show = show
        client = try context.connect()
        client.replyTimeout = Client.usualReplyTimeout
        let last = try ChatHistory(client: client, topic: topic, isTrustedOnly: isTrustedOnly)
            .replay(last: history) { try show(.heard($0)) }
        try client.call(Methods.eventSubscribe) {
            $0.types = (PeerFeed.types + [.message]).map(\.rawValue)
            $0.topics = [topic.text]
            $0.after = last
        }
        feed = try PeerFeed(client)
        room = ChatRoom(isTrustedOnly: isTrustedOnly)
        _ = room.update(feed.peers)
        try showAttendance()
    }

    var hasRoom: Bool { unanswered.count < Self.maxUnanswered }
    var awaitsReceipts: Bool { !unanswered.isEmpty }

    func showAttendance() throws { try show(.notice(room.attendance)) }

    func say(_ body: [UInt8]) throws {
        let recipients = room.recipients
        guard !recipients.isEmpty else {
            return try refuse(body, PeerError(.peerNotFound, "nobody else is here"))
        }
        guard hasRoom else { return try refuse(body, PeerError(.busy, "too many lines await a receipt")) }
        let call = Call(Methods.messageSend) {
            $0.recipients.to = recipients.map(\.description)
            $0.topic = topic
            $0.body = body
            $0.timeout = context.timeout
        }
        unanswered[client.submit(call)] = body
        try show(.said(body))
    }

    func refuse(_ body: [UInt8], _ error: PeerError) throws { try report(CallFailure(error), sending: body) }

    func follow(_ activity: Client.Activity) throws {
        if try feed.follow(activity) {
            for news in room.update(feed.peers) { try show(.notice(news)) }
        }
        switch activity {
        case .reply(let id, let outcome):
            if let body = unanswered.removeValue(forKey: id), case .failure(let failure) = outcome {
                try report(failure, sending: body)
            }
        case .event(let event) where event.type == .message:
            let message = Received<ReceivedMessage>(event.fields)
            if try !room.isTrustedOnly || message.value.trusted { try show(.heard(message)) }
        case .event(let event) where event.type == .gap:
            try show(.trouble(EventLine(event, onTerminal: true).text(inColour: false)))
        default: break
        }
    }

    /// Waits for the last receipts, and fails if any line of the whole chat was not delivered.
    func finish() throws {
        let replyTimeout =
            (context.timeout.flatMap { $0 > .zero ? $0 : nil } ?? Limits.sendTimeout) + Client.margin
        let deadline = SystemClock.now + replyTimeout
        while awaitsReceipts {
            guard SystemClock.now < deadline else { throw client.silence(lasting: replyTimeout) }
            try follow(client.next(until: deadline))
        }
        if let firstFailure {
            throw PeerError(firstFailure, "\(failures.counting("line")) did not reach everyone")
        }
    }

    private func report(_ failure: CallFailure, sending body: [UInt8]) throws {
        firstFailure = firstFailure ?? failure.error.name
        failures += 1
        for line in ChatRoom.report(failure, sending: body) { try show(.trouble(line)) }
    }
}

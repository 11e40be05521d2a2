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
    private let topic: String
    private var room: ChatRoom
    private var feed: PeerFeed
    private var unanswered: [Int: [UInt8]] = [:]
    private var firstFailure: PeerError.Name?
    private var failures = 0

    init(
        _ context: Context, topic: String, history: Int, isTrustedOnly: Bool,
        show: @escaping (ChatLine) throws -> Void
    ) throws {
        (self.context, self.topic, self.show) = (context, topic, show)
        client = try context.connect()
        let patience = Client.patience
        let last = try ChatHistory(
            client: client, topic: topic, isTrustedOnly: isTrustedOnly, patience: patience
        )
        .replay(last: history) { try show(.heard($0)) }
        _ = try client.call(
            "event.subscribe", ["types": PeerFeed.types + ["message"], "topics": topic, "after": last])
        feed = try PeerFeed(client, patience: patience)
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
        var params: JSONObject = ["to": recipients, "topic": topic, "timeout": context.timeout]
        params.appendBytes(body, as: "body")
        unanswered[client.submit("message.send", params)] = body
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
        case .event(let event) where event["type"] == .string("message"):
            if try event.member("trusted") || !room.isTrustedOnly { try show(.heard(event)) }
        case .event(let event) where event["type"] == .string("gap"):
            try show(.trouble(EventLine(event, onTerminal: true).text(inColour: false)))
        default: break
        }
    }

    /// Waits for the last receipts, and fails if any line of the whole chat was not delivered.
    func finish() throws {
        let patience =
            (context.timeout.flatMap { $0 > .zero ? $0 : nil } ?? Limits.sendTimeout) + Client.margin
        let deadline = SystemClock.now + patience
        while awaitsReceipts {
            guard SystemClock.now < deadline else { throw client.silence(lasting: patience) }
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

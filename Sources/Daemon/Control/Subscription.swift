import ControlProtocol
import Model
import Store

/// One `event.subscribe`. It holds nothing for a slow reader: stored messages are read from the
/// inbox at its pace, and other events are dropped and counted.
final class Subscription {
    private static let pageBytes = 256 << 10

    private let types: Set<EventType>
    private(set) var filter: MessageFilter
    /// The sender that was asked for, until a peer has been found to fit.
    private var unresolvedSender: String?
    private let lookup: PeerLookup
    private let storage: Storage
    private let inbox: InboxService
    private(set) weak var connection: ControlConnection?
    /// Every stored message up to this `seq` has been dealt with.
    var position = 0
    private var isReading = false
    private var missed = 0

    init(_ call: Call, lookup: PeerLookup, storage: Storage, inbox: InboxService) throws(PeerError) {
        (self.lookup, self.storage, self.inbox, connection) = (lookup, storage, inbox, call.connection)
        let patterns: [String] = try call.params.optional("types") ?? ["*"]
        types = Set(try patterns.map(EventType.matching).joined())
        filter = try MessageFilter(call.params, topicsKey: "topics")
        unresolvedSender = try call.params.optional("from")
        try resolveSender()
    }

    func wants(_ type: EventType, about subject: EventHub.Subject?) -> Bool {
        guard types.contains(type) else { return false }
        guard let subject else { return true }
        try? resolveSender()
        return filter.senders?.contains(subject.id) != false && (subject.isTrusted || !filter.isTrustedOnly)
    }

    func wants(_ message: Message, from sender: EventHub.Subject) -> Bool {
        wants(.message, about: sender)
            && filter.matches(sender: sender.id, isTrusted: sender.isTrusted, topic: message.topic.text)
    }

    /// False if there was no room for it.
    @discardableResult
    func offer(_ line: [UInt8]) -> Bool {
        guard connection?.isBacklogged == false, connection?.isOutputBroken == false else {
            missed += 1
            return false
        }
        reportMissed()
        connection?.write(line)
        return true
    }

    /// Takes a commit's messages directly if it has kept up, which saves reading them back.
    func offer(_ stored: [StoredMessage]) {
        guard types.contains(.message), !isReading else { return }
        try? resolveSender()
        for message in stored where message.seq == position + 1 && connection?.isBacklogged == false {
            position = message.seq
            let sender = message.sender
            if filter.matches(
                sender: sender.id, isTrusted: sender.isTrusted, topic: message.message.topic.text)
            {
                write(ReceivedMessage(message).fields)
            }
        }
        resume()
    }

    /// Call when the connection has room.
    func resume() {
        guard connection?.isBacklogged == false else { return }
        reportMissed()
        guard types.contains(.message), !isReading, position < inbox.state.lastSeq else { return }
        isReading = true
        storage.read { [position, filter] store throws(StoreError) in
            try store.inbox.page(after: position, filter: filter, limit: .max, maxBytes: Self.pageBytes)
        } completion: { [self] result in
            guard case .success(let page) = result else { return connection?.close() ?? () }
            if let gap = page.gap {
                write(
                    EventType.gap.event(["missed": gap.count, "first_seq": gap.first, "last_seq": gap.last]))
            }
            for message in page.messages { write(ReceivedMessage(message).fields) }
            (position, isReading) = (page.next, false)
            resume()
        }
    }

    private func reportMissed() {
        if missed > 0 { write(EventType.gap.event(["missed": missed])) }
        missed = 0
    }

    private func write(_ event: JSONObject) { connection?.write(DaemonLine.event(event).json.line) }

    /// A name that fits nobody yet matches nothing until it does, so a watcher can start before its peer.
    private func resolveSender() throws(PeerError) {
        guard let query = unresolvedSender else { return }
        filter.senders = []
        do {
            filter.senders = [try lookup.sender(query)]
            unresolvedSender = nil
        } catch {
            if error.name != .peerNotFound { throw error }
        }
    }
}

extension MessageFilter {
    init(_ params: JSONObject, topicsKey: String) throws(PeerError) {
        self.init()
        topics = try (params.optional(topicsKey, as: [String].self) ?? []).map(TopicFilter.init)
        isTrustedOnly = try params.optional("trusted") ?? false
    }
}

extension ReceivedMessage {
    init(_ stored: StoredMessage) {
        self.init(
            seq: stored.seq, id: stored.message.id.description, from: stored.sender.id,
            name: stored.sender.name,
            trusted: stored.sender.isTrusted, topic: stored.message.topic.text, delivery: .stored,
            body: stored.message.body, time: stored.time, file: stored.message.file)
    }
}

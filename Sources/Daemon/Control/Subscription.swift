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

    var hasRoom: Bool { connection.map { !$0.isBacklogged && !$0.isOutputBroken } ?? false }

    func offer(_ line: [UInt8]) { if hasRoom { take(line) } else { miss(1) } }

    func take(_ lines: [UInt8]) {
        reportMissed()
        connection?.write(lines)
    }

    func miss(_ count: Int) { missed += count }

    /// Call when the connection has room, or the inbox has more.
    func resume() {
        guard let connection, !connection.isBacklogged else { return }
        reportMissed()
        guard types.contains(.message), !isReading else { return }
        try? resolveSender()
        writeRecent(to: connection)
        guard !connection.isBacklogged, position < inbox.state.lastSeq else { return }

        isReading = true
        storage.read { [position, filter] store throws(StoreError) in
            try store.inbox.page(after: position, filter: filter, limit: .max, maxBytes: Self.pageBytes)
        } completion: { [self] result in
            guard case .success(let page) = result else { return self.connection?.close() ?? () }
            if let gap = page.gap {
                write(
                    EventType.gap.event(["missed": gap.count, "first_seq": gap.first, "last_seq": gap.last]))
            }
            var writer = StoredEventWriter()
            self.connection?.write { for message in page.messages { writer.write(message, to: &$0) } }
            (position, isReading) = (page.next, false)
            resume()
        }
    }

    private func writeRecent(to connection: ControlConnection) {
        var writer = StoredEventWriter()
        while case let messages = inbox.recent.following(position), !messages.isEmpty {
            for stored in messages {
                guard !connection.isBacklogged else { return }
                position = stored.seq
                let (sender, topic) = (stored.sender, stored.message.topic.text)
                if filter.matches(sender: sender.id, isTrusted: sender.isTrusted, topic: topic) {
                    connection.write { writer.write(stored, to: &$0) }
                }
            }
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
            filter.senders = [try lookup.fit(query).get()]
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

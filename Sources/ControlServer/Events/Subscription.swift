import ControlProtocol
import Mesh
import Messaging
import Model
import Store

/// One `event.subscribe`. It holds nothing for a slow reader: stored messages are read from the
/// inbox at its pace, and other events are dropped and counted.
final class Subscription {
    private static let pageBytes = 256 << 10

    private(set) var filter: MessageFilter
    private(set) weak var connection: ControlConnection?
    /// Every stored message up to this `seq` has been dealt with.
    var position = 0

    private let types: Set<EventType>
    private let lookup: PeerLookup
    private let inbox: InboxService
    /// The sender that was asked for, until a peer has been found to fit.
    private var unresolvedSender: String?
    private var isReading = false
    private var missed = 0

    init(
        _ parameters: SubscribeParameters, on connection: ControlConnection?, lookup: PeerLookup,
        inbox: InboxService
    ) throws {
        self.connection = connection
        self.lookup = lookup
        self.inbox = inbox
        types = Set(try (parameters.types ?? ["*"]).map(EventType.matching).joined())
        filter = try MessageFilter(topics: parameters.topics)
        filter.isTrustedOnly = parameters.isTrustedOnly
        unresolvedSender = parameters.from
        if let failure = resolveSender(), case .ambiguous = failure { throw failure }
    }

    func wants(_ type: EventType, about subject: Subject?) -> Bool {
        guard types.contains(type) else { return false }
        guard let subject else { return true }
        resolveSender()
        return filter.matches(sender: subject.id, isTrusted: subject.standing == .trusted)
    }

    var hasRoom: Bool { connection.map { !$0.isBacklogged && !$0.isOutputBroken } ?? false }

    func offer(_ line: [UInt8]) { if hasRoom { take(line[...]) } else { miss() } }

    func take(_ lines: ArraySlice<UInt8>) {
        reportMissed()
        connection?.write { $0 += lines }
    }

    func miss() { missed += 1 }

    /// Call when the connection has room, or the inbox has more.
    func resume() {
        guard let connection, !connection.isBacklogged else { return }
        reportMissed()
        guard types.contains(.message), !isReading else { return }
        resolveSender()
        writeRecent(to: connection)
        guard !connection.isBacklogged, position < inbox.state.lastSeq else { return }

        isReading = true
        inbox.page(after: position, filter: filter, maxBytes: Self.pageBytes) { [self] result in
            guard case .success(let page) = result else { return self.connection?.close() ?? () }
            if let gap = page.gap {
                self.connection?.write(
                    .gap,
                    Gap {
                        $0.missed = gap.count
                        $0.firstSeq = gap.first
                        $0.lastSeq = gap.last
                    })
            }
            var writer = StoredEventWriter()
            self.connection?.write { for message in page.messages { writer.write(message, to: &$0) } }
            position = page.next
            isReading = false
            resume()
        }
    }

    private func writeRecent(to connection: ControlConnection) {
        var writer = StoredEventWriter()
        while case let messages = inbox.recent.following(position), !messages.isEmpty {
            for stored in messages {
                guard !connection.isBacklogged else { return }
                position = stored.seq
                let sender = stored.sender
                if filter.matches(
                    sender: sender.id, isTrusted: sender.isTrusted, topic: stored.message.topic.text)
                {
                    connection.write { writer.write(stored, to: &$0) }
                }
            }
        }
    }

    private func reportMissed() {
        if missed > 0 { connection?.write(.gap, Gap { $0.missed = missed }) }
        missed = 0
    }

    /// A name that fits nobody yet matches nothing until it does, so a watcher can start before its peer.
    @discardableResult
    private func resolveSender() -> ReachFailure? {
        guard let query = unresolvedSender else { return nil }
        let found = lookup.fit(query)
        filter.senders = (try? [found.get()]) ?? []
        if found.failure == nil { unresolvedSender = nil }
        return found.failure
    }
}

extension MessageFilter {
    init(topics: [String]) throws {
        self.init()
        self.topics = try topics.map(TopicFilter.init)
    }
}

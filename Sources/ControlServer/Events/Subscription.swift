import ControlProtocol
import Mesh
import Messaging
import Model
import Publishing
import Store

/// One `event.subscribe`. It holds nothing for a slow reader: stored messages are read from the
/// inbox at its pace, and other events are dropped and counted.
final class Subscription {
    private static let pageBytes = 256 << 10

    private(set) var filter: MessageFilter
    private(set) weak var connection: ControlConnection?
    /// Every stored message up to this `seq` has been dealt with.
    var position = 0

    let types: Set<EventType>
    let allowsGuests: Bool
    /// False once the rules would give it other topics.
    private(set) var isStillAllowed = { true }
    /// Gives the keys that a name fits, among those that no peer in the roster has.
    var findWriters: (String) -> [PeerID] = { _ in [] }

    private let user: LocalUser
    private let lookup: PeerLookup
    private let inbox: InboxService
    private let largeEvents: LargeStoredEvents
    private var largeRead: LargeStoredEvents.Read?
    /// The sender that was asked for, until a peer has been found to fit.
    private var unresolvedSender: String?
    private var isReading = false
    private var missed = 0

    init(
        _ parameters: SubscribeParameters, on connection: ControlConnection, lookup: PeerLookup,
        inbox: InboxService, largeEvents: LargeStoredEvents
    ) throws {
        self.connection = connection
        self.lookup = lookup
        self.inbox = inbox
        self.largeEvents = largeEvents
        let user = connection.user
        self.user = user
        let types = Set(try (parameters.types ?? ["*"]).map(EventType.matching).joined())
        self.types = types
        allowsGuests = parameters.allowsGuests
        filter = try MessageFilter(topics: parameters.topics)
        if types.contains(where: { $0 == .message || $0.isOfValues }) || parameters.cursor != nil {
            let wanted = filter.topics
            let allowed = try user.narrow(wanted)
            filter.topics = allowed
            isStillAllowed = { (try? user.narrow(wanted)) == allowed }
        }
        filter.isTrustedOnly = parameters.isTrustedOnly
        unresolvedSender = parameters.from
        if let failure = resolveSender(), case .ambiguous = failure { throw failure }
    }

    func wants(_ event: Event) -> Bool { wants(event.type, about: event.subject) && event.isVisible(user) }

    func wants(_ type: EventType, about subject: Subject?) -> Bool {
        guard types.contains(type) else { return false }
        guard let subject else { return true }
        resolveSender()
        return filter.matches(sender: subject.id, isTrusted: subject.standing == .trusted)
    }

    /// What peers are to publish to it. While its sender is not known, any of them may be the one.
    var interest: Interest? {
        guard types.contains(.message) else { return nil }
        var filter = filter
        if unresolvedSender != nil { filter.senders = nil }
        return Interest(filter, isCursor: false, allowsGuests: allowsGuests)
    }

    var hasRoom: Bool { connection.map { !$0.isBacklogged && !$0.isOutputBroken } ?? false }

    func offer(_ line: SharedBytes) { if hasRoom { take(line.bytes.indices, of: line) } else { miss() } }

    func take(_ range: Range<Int>, of lines: SharedBytes) {
        reportMissed()
        connection?.write(lines, range: range)
    }

    func miss(_ count: Int = 1) { missed += count }

    /// Call when the connection has room, or the inbox has more.
    func resume() {
        guard let connection, !connection.isBacklogged else { return }
        reportMissed()
        guard types.contains(.message), !isReading else { return }
        resolveSender()
        writeRecent(to: connection)
        guard hasRoom, position < inbox.state.lastSeq else { return }

        isReading = true
        let maxBytes = min(connection.memory.unsentAllowance, Self.pageBytes)
        let claim = MemoryClaim(on: connection.memory.output, bytes: maxBytes)
        inbox.page(after: position, filter: filter, maxBytes: maxBytes) { [self] result in
            claim.bytes = 0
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
            var rest = page.messages[...]
            while !rest.isEmpty { rest = rest.dropFirst(writeSome(of: rest, room: .max) { _ in true }) }
            position = page.next
            guard let bytes = page.oversizedBytes else { return finishReading(.success(nil)) }
            if let event = largeEvents.existingEvent(seq: position + 1) {
                return finishReading(.success(event))
            }
            largeRead = largeEvents.read(seq: position + 1, bytes: bytes) { [weak self] in
                self?.finishReading($0)
            }
        }
    }

    /// A success has the event of the next message, if that was read by itself.
    private func finishReading(_ result: Result<SharedBytes?, StoreError>) {
        guard case .success(let event) = result else { return connection?.close() ?? () }
        if let event {
            connection?.write(event)
            position += 1
        }
        largeRead = nil
        isReading = false
        resume()
    }

    private func writeRecent(to connection: ControlConnection) {
        while hasRoom, case let messages = inbox.recent.following(position), let first = messages.first {
            // It is then read from the inbox, once there is room.
            if first.isLarge, wants(first), !largeEvents.hasRoom(for: first) { return }
            position += writeSome(of: messages, room: connection.roomForEvents, isWanted: wants)
        }
    }

    /// Deals with one large message, or with small ones until they fill `room`. Returns
    /// how many, at least one.
    private func writeSome(
        of messages: ArraySlice<StoredMessage>, room: Int, isWanted: (StoredMessage) -> Bool
    ) -> Int {
        if let first = messages.first, first.isLarge {
            if isWanted(first) { connection?.write(largeEvents.event(for: first)) }
            return 1
        }
        var count = 0
        connection?.write { output in
            var writer = StoredEventWriter()
            let start = output.count
            for stored in messages {
                guard !stored.isLarge else { return }
                if isWanted(stored) { writer.write(stored, to: &output) }
                count += 1
                guard output.count - start < room else { return }
            }
        }
        // A broken connection takes nothing.
        return count > 0 ? count : messages.count
    }

    private func wants(_ stored: StoredMessage) -> Bool {
        filter.matches(
            sender: stored.sender.id, isTrusted: stored.sender.isTrusted, topic: stored.message.topic.text)
    }

    func reportMissed() {
        if missed > 0 { connection?.write(.gap, Gap { $0.missed = missed }) }
        missed = 0
    }

    /// A name that fits nobody yet matches nothing until it does, so a watcher can start before its peer.
    @discardableResult
    func resolveSender() -> ReachFailure? {
        guard let query = unresolvedSender else { return nil }
        var found = lookup.fit(query)
        if case .failure(.unknownName) = found, case let writers = findWriters(query), writers.count == 1 {
            found = .success(writers[0])
        }
        filter.senders = (try? [found.get()]) ?? []
        if found.failure == nil { unresolvedSender = nil }
        return found.failure
    }
}

extension StoredMessage {
    fileprivate var isLarge: Bool { message.body.count >= OutputQueue.leastSharedBytes }
}

extension MessageFilter {
    /// It matches only what the user may read.
    init(topics: [String], readBy user: LocalUser) throws {
        try self.init(topics: topics)
        if user.isLimited { self.topics = try user.narrow(self.topics) }
    }

    init(topics: [String]) throws {
        self.init()
        self.topics = try topics.map(TopicFilter.init)
        guard !hasTooManyFamilies else {
            throw PeerError(
                .tooLarge,
                "the filters place a \"*\" among their levels in over \(TopicIndex.maxFamilies) ways")
        }
    }
}

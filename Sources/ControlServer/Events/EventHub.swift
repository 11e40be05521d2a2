import ControlProtocol
import Mesh
import Messaging
import Model
import Publishing
import Runtime

/// Something that has happened, or that stands and is told to each new subscriber.
package struct Event {
    let type: EventType
    /// The peer that it concerns, for subscribers' filters.
    let subject: Subject?
    let isVisible: (LocalUser) -> Bool
    let fields: () -> JSONObject

    /// The payload is made only if somebody wants it. Unless `isVisible` says otherwise, a user whom rules
    /// limit is told only of peers.
    init(
        _ type: EventType, about subject: Subject? = nil, _ payload: @autoclosure @escaping () -> some Record,
        isVisible: ((LocalUser) -> Bool)? = nil
    ) {
        self.isVisible = isVisible ?? { !$0.isLimited || type.rawValue.hasPrefix("peer.") }
        self.type = type
        self.subject = subject
        fields = { type.event(payload()) }
    }
}

/// Hands what happens to whoever has subscribed. Stored messages come from the inbox instead.
final class EventHub: MessageReaders {
    /// A subscription's share of some live messages.
    private struct Reader {
        let subscription: Subscription
        // These are asked before anything is written, since subscriptions may share a connection.
        let hasRoom: Bool
        let isSlow: Bool
        var wantsTopic = false
        /// Its parts of the lines.
        var ranges: [Range<Int>] = []

        mutating func add(_ range: Range<Int>, count: Int) {
            guard hasRoom else { return subscription.miss(count) }
            guard let last = ranges.last, last.upperBound == range.lowerBound else {
                return ranges.append(range)
            }
            ranges[ranges.count - 1] = last.lowerBound..<range.upperBound
        }
    }

    /// Fewer bytes of live messages than this never wait for memory.
    private static let smallBytes = 64 << 10

    let largeEvents: LargeStoredEvents
    /// Lets a service add events of its own to each new subscription.
    var onSubscribe: ((Subscription, ControlConnection) -> Void)?

    private let loop: any EventLoop
    private let memory: ClientMemory
    private let live: LiveService
    private let publishing: PublishingService
    private var subscriptions: [Subscription] = []
    /// Kept while a live message waits for memory.
    private var waitingClaim: MemoryClaim?
    /// Lines that the budget had no room for. One such may be held, since handing a message over is what
    /// frees its body: a budget that was full of bodies would otherwise stay so.
    private weak var overdraft: SharedBytes?

    init(messages: MessageService, publishing: PublishingService, memory: ClientMemory, runtime: Runtime) {
        self.publishing = publishing
        self.memory = memory
        largeEvents = LargeStoredEvents(inbox: messages.inbox, memory: memory)
        loop = runtime.loop
        live = messages.live
        messages.hand(to: self)
        publishing.interests = { [weak self, cursors = messages.cursors] in
            (self?.subscriptions.compactMap(\.interest) ?? [])
                + cursors.all.values.map { Interest($0.filter, isCursor: true, allowsGuests: false) }
        }
        messages.cursors.onChange = { [weak publishing] in publishing?.interestsChanged() }
        publishing.interestsChanged()
        runtime.health.observe { [weak self] in
            if case .raised(let finding) = $0 {
                self?.publish(Event(.warning, finding.warning, isVisible: finding.isVisible))
            }
        }
    }

    var areSubscribed: Bool { !subscriptions.isEmpty }

    func count(on connection: ControlConnection?) -> Int {
        subscriptions.count { $0.connection === connection }
    }

    func add(_ subscription: Subscription, on connection: ControlConnection) {
        subscriptions.append(subscription)
        connection.isListening = true
        if subscription.interest != nil { publishing.interestsChanged() }
        onSubscribe?(subscription, connection)
        connection.whenThereIsRoom { [loop, live, weak subscription] in
            // Live messages go first, or a reader that is behind on stored ones would
            // never have room for them.
            live.readersChanged()
            loop.afterThisEvent { subscription?.resume() }
        }
        connection.whenClosed { [weak self, live] in
            self?.subscriptions.removeAll { $0 === subscription }
            if subscription.interest != nil { self?.publishing.interestsChanged() }
            live.readersChanged()
        }
    }

    func publish(_ event: Event) {
        let audience = subscriptions.filter { $0.wants(event) }
        guard !audience.isEmpty else { return }
        let line = memory.share(DaemonLine.event(event.fields()).json.line)
        for subscription in audience { subscription.offer(line) }
    }

    func readInbox() { for subscription in subscriptions { subscription.resume() } }

    func flush() { for subscription in subscriptions { subscription.connection?.flush() } }

    func hand(_ records: ArraySlice<MessageRecord>, from peer: Peer, delivery: Delivery) -> Handover {
        let now = loop.now
        var readers = subscriptions.filter { $0.wants(.message, about: peer.subject) }.map {
            Reader(
                subscription: $0, hasRoom: $0.hasRoom,
                isSlow: delivery == .live && $0.connection?.isSlow(now: now) == true)
        }
        guard let first = records.first?.message else { return .unheard }
        if let obstacle = Self.address(first.topic, to: &readers) {
            // The sender hears of the first, and sends the rest again.
            for reader in readers where reader.wantsTopic && obstacle == .unheard {
                reader.subscription.miss()
            }
            return obstacle
        }
        let bodyBytes = records.reduce(0) { $0 + $1.message.body.count }
        let fits = bodyBytes < Self.smallBytes || memory.makeClaim().account.admits(bodyBytes / 3 * 4)
        guard fits || overdraft == nil else {
            guard delivery != .live else { return waitForMemory(bodyBytes / 3 * 4) }
            for reader in readers where reader.wantsTopic { reader.subscription.miss() }
            return .unheard
        }
        let writer = MessageEventWriter(like: first, from: peer.sender, delivery: delivery, time: loop.date)
        var lines: [UInt8] = []
        // The spare room is for long names and topics, so that a large line need not be copied to grow.
        lines.reserveCapacity(bodyBytes + 320 * records.count + (bodyBytes < Self.smallBytes ? 0 : 2048))
        let dependsOnTopic = readers.contains { !$0.subscription.filter.topics.isEmpty }
        var count = 0
        while count < records.count {
            let next = records.startIndex + count
            if dependsOnTopic, Self.address(records[next].message.topic, to: &readers) != nil { break }
            let group = dependsOnTopic ? records[next...next] : records
            let start = lines.count
            writer.write(group, to: &lines)
            for index in readers.indices where readers[index].wantsTopic {
                readers[index].add(start..<lines.count, count: group.count)
            }
            count += group.count
        }
        let shared = memory.share(lines)
        if !fits { overdraft = shared }
        // Any other that still waits asks again soon.
        if bodyBytes >= Self.smallBytes { waitingClaim = nil }
        for reader in readers { for range in reader.ranges { reader.subscription.take(range, of: shared) } }
        return .taken(count: count)
    }

    private func waitForMemory(_ bytes: Int) -> Handover {
        waitingClaim = memory.makeClaim()
        _ = waitingClaim?.grow(to: bytes) { [weak live] in live?.readersChanged() }
        return .notYet
    }

    /// Marks the readers that want the topic, and returns what keeps its message from being
    /// taken, if anything does.
    private static func address(_ topic: Topic, to readers: inout [Reader]) -> Handover? {
        for index in readers.indices {
            readers[index].wantsTopic = readers[index].subscription.filter.matches(topic: topic.text)
        }
        if readers.contains(where: { $0.wantsTopic && $0.isSlow }) { return .notYet }
        return readers.contains { $0.wantsTopic && $0.hasRoom } ? nil : .unheard
    }
}

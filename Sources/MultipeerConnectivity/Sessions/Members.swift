import Foundation
internal import PeerClient
internal import Synchronization

/// The peers of one session: those that it is connected to, and those that are on their way in.
///
/// Two peers may open streams to each other at once. The one with the lower number chooses the first that is
/// ready and drops any other, so each side's delegate hears of one connection.
final class Members: Sendable {
    private struct Member {
        var peer: MCPeerID
        var link: Link?
        /// What may yet bring it in.
        var attempts: [UUID: Task<Void, Never>] = [:]
        /// Nil until the delegate has been told something of it.
        var told: MCSessionState?
        var order = 0
        /// The address that we last dialled for it.
        var dialled: String?
    }

    /// Lets one peer open a stream. With no host, it may come from any machine.
    private struct Pass {
        let number: UInt64
        let host: String?
        let expiry: ContinuousClock.Instant
    }

    private struct State {
        var members: [UInt64: Member] = [:]
        /// By their secrets.
        var passes: [String: Pass] = [:]
        var listening: Task<Listener, any Error>?
        var lastOrder = 0
        var strangers = 0
        /// It is new after each `disconnect`, so that peers can tell a return from a second stream.
        var address = Door.randomAddress()
    }

    /// For each step by which a peer joins.
    private static let joinTimeout = Duration.seconds(30)
    private static let maxPasses = 4096
    private static let maxStrangers = 64
    /// Past these, members' introductions are not followed.
    private static let maxUnconnected = 64
    private static let maxAttempts = 3

    let callbacks = Callbacks()
    private let own: Card
    private let certificates: [Data]?
    private let state = Mutex(State())

    init(own: Card, certificates: [Data]?) {
        self.own = own
        self.certificates = certificates
    }

    private var address: String { state.withLock { $0.address } }

    /// In the order in which they joined.
    var links: [Link] {
        state.withLock { $0.members.values.sorted { $0.order < $1.order }.compactMap(\.link) }
    }

    func link(to peer: MCPeerID) throws -> Link {
        guard let link = state.withLock({ $0.members[peer.number]?.link }) else {
            throw MCError(.notConnected, "\(peer.displayName.debugDescription) is not connected")
        }
        return link
    }

    // MARK: What the app does

    func invite(_ peer: MCPeerID, on topic: String?, context: Data?, timeout: Duration) {
        attempt(peer) { [self] in
            guard let topic, let host = peer.host, !isConnected(to: peer) else { return }
            try await listen()
            let door = admit(peer, for: timeout + Self.joinTimeout)
            defer { state.withLock { $0.passes[door.secret] = nil } }
            let body = try Invitation(card: own, door: door, hasContext: context != nil).body(with: context)
            let deadline = ContinuousClock.now + timeout
            let reply = try? await retryingIfBusy {
                try await Daemon.client.request(topic, body: body, from: host, timeout: timeout)
            }
            // An app that has stopped advertising cannot reply, but may still accept.
            guard (reply?.exitStatus ?? 0) == 0 else { return }
            try await awaitUse(
                of: door.secret, by: peer, until: reply == nil ? deadline : .now + Self.joinTimeout)
        }
    }

    func dial(_ peer: MCPeerID, at door: Door, ticket: String? = nil) {
        guard peer.number != own.number, let host = peer.host, door.isWellFormed else { return }
        defer { state.withLock { $0.members[peer.number]?.dialled = door.address } }
        attempt(peer, isShown: true) { [self] in
            try await listen()
            if let ticket, try await Daemon.client.status().id != host,
                try await !Daemon.client.peers().contains(where: { $0.id == host })
            {
                _ = try await Daemon.client.connect(to: ticket)
            }
            let stream = try await retryingIfBusy {
                try await Daemon.client.openStream(door.address, to: host)
            }
            let inbox = Door.randomWord()
            try await sendHello(on: stream, secret: door.secret, inbox: inbox)
            let (reader, hello) = try await Self.readHello(on: stream)
            guard hello.card.number == peer.number else { return }
            try await join(peer, reader: reader, hello: hello, inbox: inbox)
        }
    }

    func makeConnectionData(
        for peer: MCPeerID, completion: @escaping @Sendable (Result<Data, MCError>) -> Void
    ) {
        Task {
            do {
                try await listen()
                let ticket = try JSONDecoder().decode(
                    [String: String].self, from: await Daemon.client.call("daemon.ticket"))["ticket"]
                let introduction = Introduction(
                    card: own, host: try await Daemon.client.status().id,
                    door: admit(peer, for: .seconds(3600)), ticket: ticket)
                completion(.success(try JSONEncoder().encode(introduction)))
            } catch {
                completion(.failure(MCError(from: error)))
            }
        }
    }

    func connect(to peer: MCPeerID, by data: Data) {
        guard let other = try? JSONDecoder().decode(Introduction.self, from: data),
            other.card.number == peer.number, other.door.isWellFormed
        else {
            return attempt(peer) {}
        }
        dial(MCPeerID(other.card, host: other.host), at: other.door, ticket: other.ticket)
    }

    func cancelConnecting(to peer: MCPeerID) {
        let attempts = state.withLock { state in
            state.passes = state.passes.filter { $0.value.number != peer.number }
            return state.members[peer.number]?.attempts.values.map { $0 } ?? []
        }
        for attempt in attempts { attempt.cancel() }
    }

    func disconnect() {
        let (members, listening) = state.withLock { state in
            defer {
                state.members = [:]
                state.passes = [:]
                state.address = Door.randomAddress()
            }
            for member in state.members.values where member.told != nil { tell(member.peer, .notConnected) }
            return (state.members, state.listening.take())
        }
        for member in members.values {
            for attempt in member.attempts.values { attempt.cancel() }
            member.link?.finish()
        }
        if let listening { Task { try await listening.value.stop() } }
    }

    // MARK: Letting peers in

    /// Returns once streams and unreliable messages can come.
    private func listen() async throws {
        while true {
            let listening = state.withLock { state in
                let task = state.listening ?? Task { [self] in try await startListening() }
                state.listening = task
                return task
            }
            let result = await listening.result
            if (try? result.get().hasEnded.isRaised) == false { return }
            state.withLock { if $0.listening == listening { $0.listening = nil } }
            _ = try result.get()
        }
    }

    private func startListening() async throws -> Listener {
        try await Listener(at: address) { [weak self] incoming in
            await self?.answer(incoming)
        } onMessage: { [weak self] message in
            self?.links.first { $0.takes(message) }?.receive(unreliable: message.body)
        }
    }

    private func admit(_ peer: MCPeerID, secret: String = Door.randomWord(), for time: Duration) -> Door {
        state.withLock { state in
            state.passes = state.passes.filter { $0.value.expiry > .now }
            if state.passes.count < Self.maxPasses {
                state.passes[secret] = Pass(number: peer.number, host: peer.host, expiry: .now + time)
            }
        }
        return Door(address: address, secret: secret)
    }

    private func awaitUse(of secret: String, by peer: MCPeerID, until deadline: ContinuousClock.Instant)
        async throws
    {
        while ContinuousClock.now < deadline, state.withLock({ $0.passes[secret] != nil }),
            !isConnected(to: peer)
        {
            try await Task.sleep(for: .milliseconds(20))
        }
    }

    private func answer(_ incoming: PeerIncomingStream) async {
        let count = state.withLock { state in
            state.strangers += 1
            return state.strangers
        }
        defer { state.withLock { $0.strangers -= 1 } }
        guard count <= Self.maxStrangers else { return (try? await incoming.decline()) ?? () }
        guard let stream = try? await incoming.accept(),
            let (reader, hello) = try? await Self.readHello(on: stream)
        else { return }
        let peer = MCPeerID(hello.card, host: incoming.sender.id)
        // A member's introduction may come just after the peer that it introduces.
        for _ in 0..<250 {
            if let pass = state.withLock({ $0.passes[hello.door.secret] }) {
                guard pass.number == peer.number, pass.host ?? peer.host == peer.host, pass.expiry > .now
                else { return }
                attempt(peer, isShown: true) { [self] in
                    let inbox = Door.randomWord()
                    try await sendHello(on: stream, secret: "", inbox: inbox)
                    try await join(peer, reader: reader, hello: hello, inbox: inbox)
                }
                return state.withLock { $0.passes[hello.door.secret] = nil }
            }
            try? await Task.sleep(for: .milliseconds(20))
        }
    }

    private func sendHello(on stream: PeerStream, secret: String, inbox: String) async throws {
        let hello = Hello(
            card: own, door: Door(address: address, secret: secret), certificates: certificates, inbox: inbox)
        try await stream.write(Frame(.hello, json: hello).encoded)
    }

    private static func readHello(on stream: PeerStream) async throws -> (FrameReader, Hello) {
        try await withTimeout(joinTimeout) {
            var reader = FrameReader(stream)
            let hello = try await reader.expect(.hello).decoded(as: Hello.self)
            guard hello.door.isWellFormed, Door.isWord(hello.inbox) else { throw Link.violation }
            return (reader, hello)
        }
    }

    private func join(_ peer: MCPeerID, reader: FrameReader, hello: Hello, inbox: String) async throws {
        let isChooser = own.number < peer.number
        let reader = try await withTimeout(Self.joinTimeout) { [callbacks] in
            guard await callbacks.accepts(hello.certificates, of: peer) else { throw MCError(.cancelled) }
            if !isChooser { try await reader.stream.write(Frame(kind: .ready).encoded) }
            var reader = reader
            _ = try await reader.expect(.ready)
            return reader
        }
        let link = Link(to: peer, hello: hello, ownTopic: "\(address)/\(inbox)", callbacks: callbacks)
        if isChooser { link.post(Frame(kind: .ready)) }
        let replaced: Link?? = state.withLock { state in
            guard !Task.isCancelled, var member = state.members[peer.number] else { return nil }
            let old = member.link
            // Only the same peer, in a new session on the same machine, can take its own place.
            if let old, old.peer.host != peer.host || (isChooser && old.address == link.address) {
                return nil
            }
            if old != nil { tell(member.peer, .notConnected) }
            state.lastOrder += 1
            (member.peer, member.link, member.told, member.order) = (peer, link, .connected, state.lastOrder)
            state.members[peer.number] = member
            tell(peer, .connected)
            return .some(old)
        }
        guard let replaced else { return }
        replaced?.finish()
        link.start(reader) { [weak self] in
            self?.follow($0)
        } onEnd: { [weak self] in
            self?.update(peer) { if $0.link === link { $0.link = nil } }
        }
        for other in links where other !== link {
            let secret = Door.randomWord()
            other.introduce(link, secret: secret)
            link.introduce(other, secret: secret)
        }
    }

    /// Both are told of each other. The one with the lower number dials.
    private func follow(_ other: Introduction) {
        let peer = MCPeerID(other.card, host: other.host)
        let (known, unconnected) = state.withLock { state in
            let member = state.members[peer.number]
            return (
                member?.link?.address ?? (member?.told == .connecting ? member?.dialled : nil),
                state.members.values.count { $0.link == nil }
            )
        }
        guard other.door.isWellFormed else { return }
        if own.number > peer.number {
            _ = admit(peer, secret: other.door.secret, for: Self.joinTimeout)
        } else if known != other.door.address, unconnected < Self.maxUnconnected,
            attempts(at: peer) < Self.maxAttempts
        {
            dial(peer, at: other.door)
        }
    }

    // MARK: States

    private func isConnected(to peer: MCPeerID) -> Bool {
        state.withLock { $0.members[peer.number]?.link != nil }
    }

    private func attempts(at peer: MCPeerID) -> Int {
        state.withLock { $0.members[peer.number]?.attempts.count ?? 0 }
    }

    /// The peer counts as `.notConnected` once its last attempt has ended with no link.
    private func attempt(
        _ peer: MCPeerID, isShown: Bool = false, _ work: @escaping @Sendable () async throws -> Void
    ) {
        let key = UUID()
        state.withLock { state in
            var member = state.members[peer.number] ?? Member(peer: peer)
            if isShown, member.told == nil {
                member.told = .connecting
                tell(peer, .connecting)
            }
            member.attempts[key] = Task { [self] in
                try? await work()
                update(peer) { $0.attempts[key] = nil }
            }
            state.members[peer.number] = member
        }
    }

    private func update(_ peer: MCPeerID, _ change: (inout Member) -> Void) {
        state.withLock { state in
            guard var member = state.members[peer.number] else { return }
            change(&member)
            let isGone = member.link == nil && member.attempts.isEmpty
            // An attempt that ends just after its link has, has nothing to add.
            if member.link == nil,
                member.told == .connected || (isGone && (member.told != nil || member.order == 0))
            {
                tell(member.peer, .notConnected)
                member.told = nil
            }
            state.members[peer.number] = isGone ? nil : member
        }
    }

    /// Call it under the lock, which keeps the states in order.
    private func tell(_ peer: MCPeerID, _ new: MCSessionState) {
        callbacks.call(holding: peer.displayName.utf8.count) { $0.session($1, peer: peer, didChange: new) }
    }

    /// A guest may have only so many streams and requests open on a machine, and may have
    /// to wait for its turn.
    private func retryingIfBusy<Value>(_ work: () async throws -> Value) async throws -> Value {
        for _ in 0..<100 {
            do { return try await work() } catch let error as PeerError where error.code == .busy {
                try await Task.sleep(for: .milliseconds(50))
            }
        }
        return try await work()
    }
}

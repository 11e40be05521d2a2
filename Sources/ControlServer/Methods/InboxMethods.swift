import ControlProtocol
import Mesh
import Messaging
import Model
import Store

/// The methods that list the inbox, and those for its named readers.
final class InboxMethods: MethodGroup {
    /// What one page of `message.list` is to hold.
    private struct Search {
        let filter: MessageFilter
        let limit: Int
        /// The `seq` past which it answers with what it has.
        let end: Int
    }

    /// A page fits one line even if every byte of it is escaped as six.
    private static let pageBytes = 3 << 20
    /// A search for rare messages answers, with what it has, once it has passed this many.
    private static let pageSpan = 50_000

    let context: MethodContext
    private let messages: MessageService
    private var inbox: InboxService { messages.inbox }

    init(_ messages: MessageService, _ context: MethodContext) {
        self.messages = messages
        self.context = context
    }

    func register(with router: Router) {
        router.on(Methods.messageList, list)
        router.on(Methods.cursorAck, acknowledge)
        router.on(Methods.cursorList, listCursors)
        router.on(Methods.cursorDelete) { [self] parameters, call in
            guard isUsable(parameters.name, in: call) else { return }
            messages.cursors.delete(parameters.name) {
                Self.finish(call, cursor: parameters.name, exists: $0)
            }
        }
    }

    func describe(in status: inout DaemonStatus) {
        status.inbox.bytes = inbox.state.bytes
        status.inbox.limit = runtime.settings.inboxBytes
        status.inbox.lastSeq = inbox.state.lastSeq
    }

    func measure(in metrics: inout Metrics) {
        metrics.add("messages_received_total", "Messages taken from peers", messages.receivedCount)
        metrics.add("inbox_bytes", "What the inbox holds", inbox.state.bytes)
        metrics.add("inbox_limit_bytes", "InboxSize", runtime.settings.inboxBytes)
    }

    private func list(_ parameters: MessageListParameters, _ call: Call<Page<ReceivedMessage>>) throws {
        var filter = try MessageFilter(topics: parameters.topics, readBy: call.user)
        filter.senders = try parameters.from.map { [try lookup.id(of: $0)] }
        let limit = min(parameters.limit ?? .max, parameters.last ?? .max)
        func reply(after start: Int) {
            let bytes = claimPage(upTo: Self.pageBytes, for: call)
            let search = Search(filter: filter, limit: limit, end: start + min(Self.pageSpan, .max - start))
            fill([], after: start, room: bytes, for: search, call)
        }
        call.holdConnection()
        guard let last = parameters.last else { return reply(after: parameters.after) }
        inbox.findStart(ofLast: last, after: parameters.after, filter: filter) {
            call.connection != nil
        } completion: {
            call.value(of: $0).map(reply(after:))
        }
    }

    /// Adds the store's short pages to `found` until it is a whole one, or `room` bytes have been added.
    private func fill(
        _ found: [StoredMessage], after start: Int, room: Int, for search: Search,
        _ call: Call<Page<ReceivedMessage>>
    ) {
        inbox.page(after: start, filter: search.filter, limit: search.limit - found.count, maxBytes: room) {
            [self] result in
            guard call.connection != nil, let page = call.value(of: result) else { return }
            if let bytes = page.oversizedBytes, found.isEmpty {
                call.memory?.bytes = 0
                return call.reserve(ClientMemory.lineBytes(forMessages: bytes)) { [self] in
                    fill([], after: page.next, room: bytes, for: search, call)
                }
            }
            let found = found + page.messages
            if page.endsWithStep, page.next < search.end {
                let room = page.messages.reduce(room) { $0 - $1.message.inboxBytes }
                return fill(found, after: page.next, room: room, for: search, call)
            }
            call.reply {
                $0.messages = found.map { ReceivedMessage($0) }
                $0.hasMore = page.hasMore
                $0.next = page.next
            }
        }
    }

    private func acknowledge(_ parameters: AcknowledgeParameters, _ call: Call<NoMembers>) throws {
        guard parameters.seq <= inbox.state.lastSeq else {
            throw PeerError.invalid(
                "there is no message \(parameters.seq) yet; the last is \(inbox.state.lastSeq)")
        }
        guard isUsable(parameters.name, in: call) else { return }
        messages.cursors.acknowledge(parameters.seq, for: parameters.name) {
            Self.finish(call, cursor: parameters.name, exists: $0)
        }
    }

    /// Otherwise the call fails as if there were no such cursor.
    private func isUsable(_ name: Label, in call: Call<NoMembers>) -> Bool {
        guard call.user.isLimited, messages.cursors.all[name].map(call.user.mayUse) != true else {
            return true
        }
        Self.finish(call, cursor: name, exists: .success(false))
        return false
    }

    private static func finish(
        _ call: Call<NoMembers>, cursor name: Label, exists result: Result<Bool, StoreError>
    ) {
        guard let exists = call.value(of: result) else { return }
        guard !exists else { return call.reply() }
        call.fail(PeerError(.notFound, "there is no cursor \(name.text.quoted); see `peerctl cursors`"))
    }

    private func listCursors(_: NoMembers, _ call: Call<CursorsReply>) {
        call.holdConnection()
        messages.cursors.list {
            call.connection != nil
        } completion: { result in
            let cursors = call.value(of: result)?.filter { call.user.mayUse($0.cursor) }.map {
                cursor, behind in
                CursorsReply.Cursor {
                    $0.name = cursor.name
                    $0.seq = cursor.position
                    $0.behind = behind
                    $0.topics = cursor.filter.topics.map(\.text)
                    $0.from = cursor.filter.sender
                    $0.isTrustedOnly = cursor.filter.isTrustedOnly
                }
            }
            call.reply { $0.cursors = cursors ?? [] }
        }
    }
}

extension ReceivedMessage {
    fileprivate init(_ stored: StoredMessage) {
        self.init()
        seq = stored.seq
        id = stored.message.id.description
        from = stored.sender.id
        name = stored.sender.name
        trusted = stored.sender.isTrusted
        topic = stored.message.topic.text
        body = stored.message.body
        file = stored.message.file
        time = stored.time
    }
}

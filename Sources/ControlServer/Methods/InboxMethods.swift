import ControlProtocol
import Mesh
import Messaging
import Model
import Store

/// The methods that list the inbox, and those for its named readers.
final class InboxMethods: MethodGroup {
    /// A page fits one line even if every byte of it is escaped as six.
    private static let pageBytes = 3 << 20
    /// Pages shrink towards this as memory runs short, so that only a large message has to wait.
    private static let leastPageBytes = 8 << 10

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
        router.on(Methods.cursorDelete) { [messages] parameters, call in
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
        var filter = try MessageFilter(topics: parameters.topics)
        filter.senders = try parameters.from.map { [try lookup.id(of: $0)] }
        let limit = min(parameters.limit ?? .max, parameters.last ?? .max)
        func reply(after start: Int) {
            let share = (runtime.memory.limit - runtime.memory.used) / 32
            let bytes = min(max(share, Self.leastPageBytes), Self.pageBytes)
            call.memory?.bytes = ClientMemory.lineBytes(forMessages: bytes)
            reply(after: start, maxBytes: bytes)
        }
        func reply(after start: Int, maxBytes: Int) {
            inbox.page(after: start, filter: filter, limit: limit, maxBytes: maxBytes) { result in
                guard call.connection != nil, let page = call.value(of: result) else { return }
                if let bytes = page.oversizedBytes {
                    call.memory?.bytes = 0
                    return call.reserve(ClientMemory.lineBytes(forMessages: bytes)) {
                        reply(after: page.next, maxBytes: bytes)
                    }
                }
                call.reply {
                    $0.messages = page.messages.map { ReceivedMessage($0) }
                    $0.hasMore = page.hasMore
                    $0.next = page.next
                }
            }
        }
        call.holdConnection()
        guard let last = parameters.last else { return reply(after: parameters.after) }
        inbox.findStart(ofLast: last, after: parameters.after, filter: filter) {
            call.connection != nil
        } completion: {
            call.value(of: $0).map(reply(after:))
        }
    }

    private func acknowledge(_ parameters: AcknowledgeParameters, _ call: Call<NoMembers>) throws {
        guard parameters.seq <= inbox.state.lastSeq else {
            throw PeerError.invalid(
                "there is no message \(parameters.seq) yet; the last is \(inbox.state.lastSeq)")
        }
        messages.cursors.acknowledge(parameters.seq, for: parameters.name) {
            Self.finish(call, cursor: parameters.name, exists: $0)
        }
    }

    private static func finish(
        _ call: Call<NoMembers>, cursor name: Label, exists result: Result<Bool, StoreError>
    ) {
        guard let exists = call.value(of: result) else { return }
        guard !exists else { return call.reply() }
        call.fail(PeerError(.notFound, "there is no cursor \(name.text.quoted); see `peerctl cursors`"))
    }

    private func listCursors(_: NoMembers, _ call: Call<CursorsReply>) {
        messages.cursors.list { result in
            let cursors = call.value(of: result)?.map { cursor, behind in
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

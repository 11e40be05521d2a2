import ControlClient
import ControlProtocol
import Linux
import Model

/// Runs `listen`: takes the streams that peers open, a bounded number at once.
final class StreamListener {
    enum Service {
        case command(UserCommand)
        case tcp([Endpoint])
    }

    private struct Offer {
        let id: String
        let title: String
        let variables: [String: String]
    }

    /// Offers cannot be left unread, because replies come behind them. Past this many they are declined.
    private static let maxWaiting = 1024

    private let context: Context
    private let deadline: Instant?
    private let streams = StreamSet()
    private var daemon: LastingClient?
    private var waiting = Queue<Offer>()
    private var dialling: [(offer: Offer, dialer: TCPDialer)] = []

    init(name: String, in context: Context) throws {
        self.context = context
        deadline = context.deadlineFromNow()
        let call = ListenCall(in: context) { audience in
            Call(Methods.streamListen) {
                $0.name = Label(unchecked: name)
                $0.audience = audience
            }
        }
        daemon = try LastingClient(context, setUp: call.make) { [weak self] in
            self?.waiting = Queue()
            self?.dialling = []
            self?.streams.loseDaemon()
        }
        context.console.note("listening for \(name.quoted)")
    }

    /// Joins the first stream that starts to standard input and output, and declines the others.
    func serveOne() throws {
        while true {
            guard let client = daemon?.client, let offer = waiting.popFirst() else {
                try turn()
                continue
            }
            let stream = try accept(offer, on: client) { socket throws(SystemError) in try StandardEnd(socket)
            }
            while stream.id == nil, !stream.isOver { try turn() }
            guard stream.id != nil else {
                streams.sweep(noting: context.console)
                continue
            }
            while let other = waiting.popFirst() { decline(other.id) }
            return try streams.complete(stream, on: client, replyTimeout: Client.usualReplyTimeout) {
                if case .streamIncoming(let other)? = try? $0.content { decline(other.caller.id) }
            }
        }
    }

    func serve(_ service: Service, atOnce limit: Int) throws {
        while true {
            while streams.count + dialling.count < limit, let offer = waiting.popFirst() {
                switch service {
                case .tcp(let endpoints): dialling.append((offer, TCPDialer(endpoints)))
                case .command(let command):
                    start(offer) { socket throws(SystemError) in
                        try CommandEnd(socket, command: command, variables: offer.variables)
                    }
                }
            }
            try turn()
            advanceDialers()
            streams.sweep(noting: context.console)
        }
    }

    private func turn() throws {
        if deadline.hasPassed { throw context.timedOut() }
        let event = try streams.turn(
            until: .earliest(deadline, dialling.map(\.dialer.deadline).min()),
            orForAny: dialling.map(\.dialer.interest)
        ) { try daemon?.next(until: $0, orForAny: $1) ?? .timedOut }
        guard let event, case .streamIncoming(let incoming) = try event.content else { return }
        let caller = incoming.caller
        guard waiting.count < Self.maxWaiting else { return decline(caller.id) }
        let own = ["PEERD_TYPE": "stream", "PEERD_STREAM": incoming.stream]
        waiting.append(
            Offer(
                id: caller.id, title: "the stream from \(caller.from.label(name: caller.name ?? ""))",
                variables: try CommandInput(event).variables.merging(own) { $1 }))
    }

    /// A stream is accepted only once its connection stands, so that its opener hears of a failure.
    private func advanceDialers() {
        dialling = dialling.filter { offer, dialer in
            do {
                guard let connection = try dialer.advance() else { return true }
                start(offer) { TCPEnd($0, connection: connection) }
            } catch {
                refuse(offer, because: error)
            }
            return false
        }
    }

    private func start(_ offer: Offer, end: @escaping CarriedStream.MakeEnd) {
        guard let client = daemon?.client else { return }
        do { _ = try accept(offer, on: client, end: end) } catch { refuse(offer, because: error) }
    }

    private func accept(_ offer: Offer, on client: Client, end: @escaping CarriedStream.MakeEnd)
        throws(SystemError) -> CarriedStream
    {
        let call = Call(Methods.streamAccept) {
            $0.id = offer.id
            $0.endpoint.needsConfirming = true
        }
        let stream = try CarriedStream(call, on: client, title: offer.title, end: end)
        streams.add(stream)
        return stream
    }

    private func refuse(_ offer: Offer, because error: any Error) {
        context.console.note("\(offer.title): \(error)")
        decline(offer.id)
    }

    private func decline(_ id: String) { daemon?.client?.submit(Call(Methods.streamDecline) { $0.id = id }) }
}

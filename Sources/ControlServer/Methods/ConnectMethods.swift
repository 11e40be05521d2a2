import ControlProtocol
import Mesh
import Model

/// The methods for meeting without discovery.
final class ConnectMethods: MethodGroup {
    private static let maxConnects = 64

    let context: MethodContext
    private var connects = 0

    init(_ context: MethodContext) { self.context = context }

    func register(with router: Router) {
        router.on(Methods.daemonTicket, ticket)
        router.on(Methods.peerConnect, connect)
    }

    private func ticket(_: NoMembers, _ call: Call<TicketReply>) throws {
        let localPeer = mesh.localPeer
        let all = localPeer.interfaces.all.flatMap(\.addresses).map(\.ip)
        let outward = all.filter { !$0.isLoopback }
        let addresses =
            outward.isEmpty
            ? all : outward.filter { !$0.isLinkLocal }.sorted() + outward.filter(\.isLinkLocal)
        guard !addresses.isEmpty else { throw PeerError(.peerUnreachable, "no interface has an address yet") }
        let ticket = Ticket(id: localPeer.id, port: localPeer.port, addresses: addresses.withoutRepeats)
        call.reply { $0.ticket = ticket.description }
    }

    private func connect(_ parameters: ConnectParameters, _ call: Call<PeerReply>) throws {
        let address = try PeerAddress(parameters.address)
        let timeout = parameters.timeout ?? .seconds(10)
        guard address.id != mesh.localPeer.id else {
            throw PeerError.invalid("that is this daemon's own ticket")
        }
        guard connects < Self.maxConnects else {
            throw PeerError(.busy, "\(connects) connects are under way already")
        }
        let connection = mesh.connection(to: address, timeout: timeout)
        connects += 1
        call.atEnd { [self] in
            connects -= 1
            connection.cancel()
        }
        call.expire(at: runtime.now + timeout, on: runtime.loop) {
            PeerError(
                .timeout,
                "timed out connecting to \(address): \(connection.problem?.advice.cause ?? "no answer")")
        }
        connection.start { [self] result in
            call.finish(result.mapError { $0.explained(at: address) }, reply(about:))
        }
    }
}

import ControlProtocol
import Model

/// The methods for meeting without discovery.
final class ConnectMethods: MethodGroup {
    private static let maxConnects = 64

    let services: Services
    private var connects = 0

    init(_ services: Services) { self.services = services }

    func register(with router: Router) {
        router.on(.daemonTicket, ticket)
        router.on(.peerConnect, connect)
    }

    private func ticket(_ call: Call) throws {
        let all = node.interfaces.all.flatMap(\.addresses).map(\.ip)
        let outward = all.filter { !$0.isLoopback }
        let addresses =
            outward.isEmpty
            ? all : outward.filter { !$0.isLinkLocal }.sorted() + outward.filter(\.isLinkLocal)
        guard !addresses.isEmpty else { throw PeerError(.peerUnreachable, "no interface has an address yet") }
        call.reply([
            "ticket": Ticket(id: node.id, port: node.port, addresses: addresses.withoutRepeats).description
        ])
    }

    private func connect(_ call: Call) throws {
        let address = try PeerAddress(call.params.required("address"))
        let timeout: Duration = try call.params.optional("timeout") ?? .seconds(10)
        guard address.id != node.id else { throw PeerError.invalid("that is this daemon's own ticket") }
        guard connects < Self.maxConnects else {
            throw PeerError(.busy, "\(connects) connects are under way already")
        }
        let attempt = AddressDialer(
            address, intent: Intent(isByUser: true, isByAddress: true), node: node,
            resolver: services.resolver)
        connects += 1
        call.atEnd { [self] in
            connects -= 1
            attempt.want(nil)
            attempt.dialer.abandon()
            // It may be in the middle of a call.
            node.loop.afterThisEvent { withExtendedLifetime(attempt) {} }
        }
        call.expire(at: node.now + timeout, on: node.loop) {
            PeerError(
                .timeout, "timed out connecting to \(address): \(attempt.problem?.cause ?? "no answer")")
        }
        attempt.onExhausted = { [self, unowned attempt, weak call] failure in
            call?.fail(explain(failure, of: attempt))
        }
        attempt.dialer.onGreeted = { [self, weak call] greeted in
            let demand =
                greeted.peer == node.id
                ? nil : Demand(roster.peer(greeted.peer), for: .use) { call?.fail($0) }
            if let refusal = services.admission.admit(greeted) { return call?.fail(refusal.error) ?? () }
            guard let call else { return }
            call.atEnd { withExtendedLifetime(demand) {} }
            attempt.want(nil)
            lookup.connect(greeted.peer.description, for: call, timeout: timeout) { [roster] peer in
                peer.record.isByAddress = true
                roster.records.save(peer.record) { _ in call.reply(["peer": peer.summary]) }
            }
        }
        attempt.want(.urgent)
    }

    private func explain(_ failure: LinkFailure?, of attempt: AddressDialer) -> PeerError {
        switch failure {
        case .refused where attempt.dialer.lastProved == node.id:
            PeerError.invalid("\(attempt.address) is this daemon, or a copy of it")
        case .refused(let reason): Refusal(reason, by: "the peer at \(attempt.address)").error
        case .wrongKey(let id):
            PeerError(
                .peerKeyChanged, "another peer (\(id)) answers at the ticket's address; make a new ticket")
        case .excluded,
            .silent where attempt.isPartlyExcluded, .system where attempt.isPartlyExcluded:
            PeerError(.peerUnreachable, "cannot reach \(attempt.address): \(LinkFailure.excluded)")
        default:
            PeerError(
                .peerUnreachable,
                "cannot reach \(attempt.address): \((attempt.problem ?? Advice(.silent)).sentence)")
        }
    }
}

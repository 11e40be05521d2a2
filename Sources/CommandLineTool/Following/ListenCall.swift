import ControlClient
import ControlProtocol
import Model

extension Option {
    static let audience = Option(
        name: "from", value: ("PEER", .peer), repetition: .adds, summary: "Serve only this peer")
    static let audienceRole = Option(
        name: "role", value: ("ROLE", .label), repetition: .adds,
        summary: "Serve only the fleet's members with this role")
}

/// The call by which `respond` or `listen` starts to listen, on each connection to the daemon.
final class ListenCall {
    private let call: (AudienceParameters) -> Call
    private let timeout: Duration
    private var audience = AudienceParameters()

    /// `call` is given the audience that `--guests`, `--from` and `--role` describe.
    init(in context: Context, call: @escaping (AudienceParameters) -> Call) {
        self.call = call
        audience.allowsGuests = context.invocation.has(.guests)
        audience.from = context.invocation.value(of: .audience)
        audience.roles = context.invocation.value(of: .audienceRole) ?? []
        timeout = context.replyTimeout + (audience.from == nil ? .zero : Limits.unseenPeerWait)
    }

    /// Later calls give the keys that the first one found, since a name may have changed hands by then.
    func make(on client: Client) throws {
        let reply: ListenReply = try client.call(call(audience), timeout: timeout).decoded()
        guard audience.from != nil else { return }
        guard let keys = reply.from else { throw CallFailure.unreadable("it names no peers") }
        audience.from = keys.map(\.description)
    }
}

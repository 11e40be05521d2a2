import ControlClient
import ControlProtocol
import Model

extension Option {
    static let audience = Option(
        name: "from", value: ("PEER", .peer), repetition: .adds, summary: "Serve only this peer")
}

/// The call by which `respond` or `listen` starts to listen, on each connection to the daemon.
final class ListenCall {
    private let method: String
    private let context: Context
    private var params: JSONObject

    /// Adds `--guests` and `--from` to `params`.
    init(_ method: String, _ params: JSONObject, in context: Context) {
        self.method = method
        self.context = context
        let invocation = context.invocation
        self.params = params.appending(["guests": invocation.has(.guests), "from": invocation[.audience]])
    }

    /// Later calls give the keys that the first one found, since a name may have changed hands by then.
    func make(on client: Client) throws {
        let namesPeers = context.invocation.has(.audience)
        let patience = context.patience + (namesPeers ? Limits.unseenPeerWait : .zero)
        let result = try client.call(method, params, patience: patience)
        if namesPeers { params["from"] = try result.member("from", as: [PeerID].self).json }
    }
}

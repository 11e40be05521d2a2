internal import ControlProtocol
internal import Model

/// The peer that a message, a request or a stream came from.
public struct PeerSender: Identifiable, Hashable, Sendable {
    /// Its peer ID, which TLS has proved. Answer to this and not to the name.
    public let id: String
    /// The name that it chose.
    public let name: String
    /// Whether this machine trusted it then. Anyone on the network can be a guest.
    public let isTrusted: Bool

    /// For testing what handles a message or a request.
    public init(id: String, name: String, isTrusted: Bool) {
        self.id = id
        self.name = name
        self.isTrusted = isTrusted
    }

    init(_ caller: Caller) {
        self.init(id: caller.from.description, name: caller.name ?? "", isTrusted: caller.trusted)
    }
}

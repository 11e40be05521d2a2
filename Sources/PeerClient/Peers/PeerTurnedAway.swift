internal import ControlProtocol
public import FoundationEssentials
internal import Model

/// The last link of a peer that this machine refused for lack of trust. Trusting its `id` lets it in.
public struct PeerTurnedAway: Identifiable, Hashable, Sendable {
    /// The peer's ID.
    public let id: String
    /// The name that it gave on that link.
    public let name: String
    /// Where it came from.
    public let address: String
    /// What it was told, such as `not_trusted` or `wrong_mesh_key`.
    public let reason: String
    /// When it was refused.
    public let time: Date
    /// The command that lets it in.
    public let fix: String

    init(_ refusal: TurnedAway) {
        id = refusal.id.description
        name = refusal.name
        address = refusal.address
        reason = refusal.reason
        time = Date(refusal.time)
        fix = refusal.fix
    }
}

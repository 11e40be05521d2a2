import Model

struct Argument: Sendable {
    enum Count { case one, optional, any }

    let name: String
    let kind: ValueKind
    var count = Count.one
    /// Options that are given in its place.
    var replacedBy: [Option] = []
    let summary: String

    static let peer = Argument(
        name: "PEER", kind: .peer,
        summary: "A peer's name, its ID, or the first \(PeerID.shortestPrefix) or more characters of its ID")

    static func peer(replacedBy options: [Option]) -> Argument {
        var argument = peer
        argument.replacedBy = options
        return argument
    }
}

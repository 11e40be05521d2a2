import ControlProtocol
import Model

/// Whom a call is for.
struct Recipients {
    enum Choice {
        case named([String])
        case all
        case group(Label)
    }

    private static let maxNamed = 4096

    let choice: Choice
    let isTrustedOnly: Bool

    init(_ params: JSONObject) throws(PeerError) {
        isTrustedOnly = try params.optional("trusted") ?? false
        switch (
            try params.optional("to", as: [String].self), try params.optional("all") ?? false,
            try params.optional("group", as: Label.self)
        ) {
        case (let names?, false, nil):
            guard (1...Self.maxNamed).contains(names.count) else {
                throw .invalid("\"to\" has \(names.count) recipients; give 1 to \(Self.maxNamed)")
            }
            choice = .named(names)
        case (nil, true, nil): choice = .all
        case (nil, false, let group?): choice = .group(group)
        default: throw .invalid("give exactly one of \"to\", \"all\" and \"group\"")
        }
    }
}

import ControlProtocol
import Model

/// Whom a call is for.
struct Recipients: Hashable {
    enum Choice: Hashable {
        case named([String])
        case all
        case group(Label)
    }

    let choice: Choice
    let isTrustedOnly: Bool

    init(_ params: JSONObject) throws(PeerError) {
        isTrustedOnly = try params.optional("trusted") ?? false
        switch (
            try params.optional("to", as: [String].self), try params.optional("all") ?? false,
            try params.optional("group", as: Label.self)
        ) {
        case (let names?, false, nil):
            guard (1...Limits.namedRecipients).contains(names.count) else {
                throw .invalid("\"to\" has \(names.count) recipients; give 1 to \(Limits.namedRecipients)")
            }
            choice = .named(names)
        case (nil, true, nil): choice = .all
        case (nil, false, let group?): choice = .group(group)
        default: throw .invalid("give exactly one of \"to\", \"all\" and \"group\"")
        }
    }
}

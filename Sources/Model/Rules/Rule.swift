/// One `Allow=` line: `WHO ACTIONS TOPICS [at ROLE]`.
package struct Rule: Hashable, Sendable, CustomStringConvertible {
    package enum Who: Hashable, Sendable, CustomStringConvertible {
        case member
        case trusted
        case role(Label)
        case peer(PeerID)
        case user(String)
        case unixGroup(String)
    }

    package enum Action: String, CaseIterable, Sendable { case send, file, request, stream, set, read }

    package static let maxCount = 1000

    package let who: Who
    package let actions: Set<Action>
    package let topics: [TopicFilter]
    /// It holds only on machines that have this role.
    package let place: Label?
    /// The number of the user or the group that `who` names, once that has been looked up.
    package var unixID: UInt32?

    package init(_ text: String) throws(PeerError) {
        let words = Self.words(of: text)
        if words.count == 5, words[3].lowercased() != "at" {
            throw .invalid(
                "\(words[3].quoted) follows the topics; put commas between topics, and \"at\" before a role")
        }
        guard words.count == 3 || words.count == 5 else {
            throw .invalid(
                "\(text.quoted) is not of the form WHO ACTIONS TOPICS [at ROLE], as in: member send status/*")
        }
        who = try Who(words[0])
        var actions: Set<Action> = []
        for name in try Self.items(of: words[1]) {
            actions.formUnion(
                name.lowercased() == "all" ? Action.allCases : [try Action(spelt: name, or: ["all"])])
        }
        self.actions = actions
        topics = try Self.items(of: words[2]).map(TopicFilter.init)
        place = words.count == 5 ? try Self.role(words[4]) : nil
    }

    package var description: String {
        let chosen = Action.allCases.filter(actions.contains).map(\.rawValue)
        let parts = [
            who.description, chosen.count == Action.allCases.count ? "all" : chosen.joined(separator: ","),
            topics.map(\.text).joined(separator: ","),
        ]
        return (parts + (place.map { ["at", $0.text] } ?? [])).joined(separator: " ")
    }

    /// A space beside a comma does not end a word.
    private static func words(of text: String) -> [String] {
        var words: [String] = []
        for piece in text.unicodeScalars.split(whereSeparator: \.properties.isWhitespace) {
            if piece.first == "," || words.last?.unicodeScalars.last == ",", !words.isEmpty {
                words[words.count - 1] += String(piece)
            } else {
                words.append(String(piece))
            }
        }
        return words
    }

    private static func items(of list: String) throws(PeerError) -> [String] {
        let items = list.unicodeScalars.split(separator: ",", omittingEmptySubsequences: false).map {
            String($0)
        }
        guard !items.contains("") else { throw .invalid("\(list.quoted) has a comma too many") }
        return items
    }

    private static func role(_ word: String) throws(PeerError) -> Label {
        guard let (kind, name) = word.cut(at: ":"), kind.lowercased() == "role" else {
            return try Label(word)
        }
        throw .invalid("\"at\" takes a bare role; did you mean \(name.quoted)?")
    }
}

extension Rule.Action {
    /// `others` are further words that would do in its place.
    package init(spelt word: String, or others: [String] = []) throws(PeerError) {
        guard let action = Self(rawValue: word.lowercased()) else {
            let names = others + Self.allCases.map(\.rawValue)
            throw .invalid(
                "\(word.quoted) is not one of the actions \(names.joined(separator: ", "))"
                    + Spelling.hint(for: word, in: names))
        }
        self = action
    }
}

extension Rule.Who {
    package init(_ word: String) throws(PeerError) {
        let parts = word.cut(at: ":")
        switch ((parts?.before ?? word).lowercased(), parts?.after) {
        case ("member", nil): self = .member
        case ("trusted", nil): self = .trusted
        case ("role", let name?): self = .role(try Label(name))
        case ("user", let name?): self = .user(try Label(name).text)
        case ("unix-group", let name?): self = .unixGroup(try Label(name).text)
        case ("peer", let text?):
            guard let id = PeerID(text) else {
                throw .invalid("\(text.quoted) is not a full peer ID; a rule needs all 52 characters")
            }
            self = .peer(id)
        default:
            let forms =
                parts.map { part in ["role", "peer", "user", "unix-group"].map { "\($0):\(part.after)" } }
                ?? ["member", "trusted"]
            throw .invalid(
                "\(word.quoted) is not member, trusted, role:ROLE, peer:ID, user:NAME or unix-group:NAME"
                    + Spelling.hint(for: word, in: forms))
        }
    }

    /// It names users of one machine.
    package var isLocal: Bool {
        switch self {
        case .user, .unixGroup: true
        case .member, .trusted, .role, .peer: false
        }
    }

    package var description: String {
        switch self {
        case .member: "member"
        case .trusted: "trusted"
        case .role(let role): "role:\(role)"
        case .peer(let id): "peer:\(id)"
        case .user(let name): "user:\(name)"
        case .unixGroup(let name): "unix-group:\(name)"
        }
    }
}

extension Rule.Action {
    /// It completes "a rule allows somebody".
    package func phrase(on topic: String) -> String {
        let verb =
            switch self {
            case .send: "to send messages"
            case .file: "to send files"
            case .request: "to make requests"
            case .stream: "to use streams"
            case .set: "to set values"
            case .read: "to read"
            }
        return topic.isEmpty ? "\(verb) with no topic" : "\(verb) on \(topic.quoted)"
    }
}

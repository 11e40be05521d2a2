import ControlProtocol
import Model

/// Works out, from the table of commands, what may stand at the end of an unfinished command line.
struct Completer {
    struct Candidate: Equatable {
        /// The whole word, unquoted.
        let word: String
        var summary = ""
    }

    enum Offer: Equatable {
        case files
        case words([Candidate])
    }

    /// Asks the daemon at the socket that the line names, or else at the usual one.
    let peers: (_ socket: String?) -> [PeerSummary]

    /// `earlier` leaves out `peerctl` itself. Matching the offer against `current` is left to the shell.
    func offer(after earlier: [String], current: String) -> Offer {
        let line = UnfinishedLine(earlier)
        if let kind = line.awaitedValue, !current.hasPrefix("--") { return values(of: kind, on: line) }
        if current.hasPrefix("-"), !line.optionsHaveEnded {
            guard let (spelling, _) = current.cut(at: "=") else {
                return .words(line.options.map { Candidate(word: $0.spelling, summary: $0.summary) })
            }
            guard let kind = line.valueKind(of: spelling) else { return .words([]) }
            return values(of: kind, on: line, lead: spelling + "=")
        }
        guard !line.words.isEmpty else { return values(of: .command, on: line) }
        if let family = line.words.first == Command.help.name
            ? line.words.dropFirst().first : line.words.first,
            family == line.words.last,
            case let members = Command.all.filter({ $0.name.hasPrefix(family + " ") }),
            !members.isEmpty
        {
            return .words(
                members.map {
                    Candidate(word: String($0.name.dropFirst(family.count + 1)), summary: $0.summary)
                })
        }
        guard let argument = line.nextArgument else { return .words([]) }
        guard argument.name != Argument.shell.name else {
            return .words(Shell.allCases.map { Candidate(word: $0.rawValue) })
        }
        return values(of: argument.kind, on: line)
    }

    private func values(of kind: ValueKind, on line: UnfinishedLine, lead: String = "") -> Offer {
        let candidates: [Candidate]
        switch kind {
        case .path, .anyPath: return .files
        case .command where line.words.count > 1: candidates = []
        case .action: candidates = Rule.Action.allCases.map { Candidate(word: $0.rawValue) }
        case .command:
            candidates = Command.all.filter { !$0.name.contains(" ") }.map {
                Candidate(word: $0.name, summary: $0.summary)
            }
        case .eventType: candidates = EventType.allCases.map { Candidate(word: $0.rawValue) }
        case .onOrOff: candidates = [Candidate(word: "on"), Candidate(word: "off")]
        case .delivery: candidates = Delivery.allCases.map { Candidate(word: $0.rawValue) }
        case .peer: candidates = Self.candidates(for: peers(line.socket))
        // That includes `peerID`: an ID to be trusted must come from its owner, not from the network.
        default: candidates = []
        }
        return .words(candidates.map { Candidate(word: lead + $0.word, summary: $0.summary) })
    }

    /// A peer's ID stands in for a name that is shared, steers a terminal, or could pass for an option.
    /// So too for one with a leading tilde, which fish would leave unquoted.
    private static func candidates(for peers: [PeerSummary]) -> [Candidate] {
        let namesakes = Dictionary(grouping: peers, by: \.name)
        return peers.map { peer in
            let name = peer.name
            let startsSafely = name.unicodeScalars.first.map { $0 != "-" && $0 != "~" } ?? false
            return startsSafely && name == name.printable && namesakes[name]?.count == 1
                ? Candidate(word: name, summary: peer.id.short)
                : Candidate(word: "\(peer.id)", summary: name.printable)
        }
    }
}

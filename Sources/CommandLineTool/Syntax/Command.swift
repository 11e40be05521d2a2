import Model

/// One row of the table from which parsing and help are made.
struct Command: Sendable {
    /// In the order that help lists them. To add a command, declare it in `Commands` and name it here.
    static let all: [Command] = [
        .list, .status, .id, .doctor, .metrics, .wait, .ping, .send, .inbox, .watch, .ticket, .connect,
        .request, .respond, .join, .leave, .outbox, .cancel, .cursors, .call,
        .stream, .listen, .forward,
        .sendFile, .receive, .transfers,
        .scan, .advertise, .browse, .info, .rename, .invite, .disconnect, .pending, .accept, .decline,
        .prompt, .pick, .chat,
        .pair, .trust, .untrust, .block, .unblock, .forget, .resetIdentity,
        .meshKey, .completion, .manual, .help,
    ]

    let name: String
    /// The forms that it takes, without its name.
    var usage = [""]
    let summary: String
    var details = ""
    var arguments: [Argument] = []
    var options: [Option] = []
    /// Whole shell lines.
    let examples: [String]
    /// Refuses combinations that the table cannot express, before anything is run.
    var check: @Sendable (Invocation) throws -> Void = { _ in }
    let run: @Sendable (Context) throws -> Void

    static func named(_ name: String) throws(PeerError) -> Command {
        if let command = all.first(where: { $0.name == name }) { return command }
        let hint = Spelling.hint(for: name, in: all.map(\.name))
        throw .invalid("there is no command \(name.quoted)\(hint.isEmpty ? "; see `peerctl help`" : hint)")
    }

    func misuse(_ problem: String) -> PeerError { .invalid("\(problem); see `peerctl help \(name)`") }
}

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
}

/// Commands may give one name different meanings, but it takes a value in all of them or in none.
struct Option: Sendable {
    /// What giving it a second value does.
    enum Repetition { case refused, adds, replaces }

    /// Without the dashes.
    let name: String
    /// Nil for a flag.
    var value: (name: String, kind: ValueKind)?
    var repetition = Repetition.refused
    let summary: String

    var spelling: String { "--" + name }

    static let global: [Option] = [.socket, .timeout, .json, .help, .version]

    static let socket = Option(
        name: "socket", value: ("PATH", .path), repetition: .replaces,
        summary: "The daemon's socket (default: $PEERD_SOCKET, else yours, else the system's)")
    static let timeout = Option(
        name: "timeout", value: ("TIME", .duration), repetition: .replaces,
        summary: "Give up after this long: 5, 500ms or 2m")
    static let json = Option(name: "json", summary: "Print JSON, one object a line")
    static let help = Option(name: "help", summary: "Show help")
    static let version = Option(name: "version", summary: "Show the version")
}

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

import Model

/// One row of the table from which parsing and help are made.
struct Command: Sendable {
    /// By task, in the order that help lists them. To add a command, declare it in `Commands` and name it
    /// here. Each is made only when it is looked at, since making them all is a sixth of peerctl's run.
    static let groups: [(title: String, commands: [@Sendable () -> Command])] = [
        (
            "Everyday use",
            [{ .list }, { .send }, { .sendFile }, { .receive }, { .inbox }, { .watch }, { .chat }]
        ),
        ("Share state and publish", [{ .set }, { .get }, { .values }, { .unset }, { .hold }, { .publish }]),
        ("Keep folders current", [{ .share }, { .mirror }, { .shares }, { .unshare }]),
        (
            "Find and connect to peers",
            [{ .wait }, { .ping }, { .scan }, { .ticket }, { .connect }, { .disconnect }]
        ),
        (
            "Invite and admit peers",
            [{ .invite }, { .pick }, { .pending }, { .accept }, { .decline }, { .prompt }]
        ),
        (
            "Decide whom to trust",
            [{ .pair }, { .trust }, { .untrust }, { .block }, { .unblock }, { .forget }, { .meshKey }]
        ),
        (
            "Run a fleet",
            [
                { .fleet }, { .fleetCreate }, { .fleetToken }, { .fleetJoin }, { .fleetList }, { .fleetAdd },
                { .fleetRole }, { .fleetRename }, { .fleetRemove }, { .fleetRules }, { .fleetExport },
                { .fleetImport }, { .fleetLeave }, { .allowed },
            ]
        ),
        (
            "Make requests and open streams",
            [{ .request }, { .respond }, { .stream }, { .listen }, { .forward }]
        ),
        ("Manage what is queued or under way", [{ .outbox }, { .transfers }, { .cancel }, { .cursors }]),
        (
            "Set up this peer",
            [
                { .id }, { .rename }, { .info }, { .join }, { .leave }, { .advertise }, { .browse },
                { .resetIdentity },
            ]
        ),
        ("Diagnose problems", [{ .status }, { .doctor }, { .metrics }, { .call }]),
        ("Get help", [{ .help }, { .manual }, { .completion }]),
    ]
    static let all: [Command] = groups.flatMap { $0.commands }.map { $0() }
    /// The first words of the names that have two.
    static let families = ["fleet"]

    /// It has two words if the command is one of a family, such as `fleet join`.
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

    static func first(where condition: (Command) -> Bool) -> Command? {
        for group in groups {
            for make in group.commands where condition(make()) { return make() }
        }
        return nil
    }

    static func named(_ name: String) throws(PeerError) -> Command {
        if let command = first(where: { $0.name == name }) { return command }
        let hint = Spelling.hint(for: name, in: all.map(\.name))
        throw .invalid("there is no command \(name.quoted)\(hint.isEmpty ? "; see `peerctl help`" : hint)")
    }

    /// How many of the words at the start of a line name its command.
    static func nameLength(in words: [String]) -> Int {
        words.count > 1 && families.contains(words[0]) ? 2 : min(words.count, 1)
    }

    func misuse(_ problem: String) -> PeerError { .invalid("\(problem); see `peerctl help \(name)`") }
}

private let subject = Argument(
    name: "COMMAND", kind: .command, count: .optional, summary: "The command to explain")

extension Command {
    static let help = Command(
        name: "help", usage: ["[COMMAND]"], summary: "List the commands, or explain one",
        arguments: [subject],
        examples: ["peerctl help send"],
        run: { context in
            let command = try context.invocation[subject].map(Command.named)
            try context.console.print(command.map(Help.page) ?? Help.overview)
        })
}

private let subject = Argument(
    name: "COMMAND", kind: .command, count: .any, summary: "The command to explain")

extension Command {
    static let help = Command(
        name: "help", usage: ["[COMMAND]"], summary: "List the commands, or explain one",
        arguments: [subject],
        examples: ["peerctl help send"],
        run: { context in
            let words = context.invocation.words(of: subject).map { String(decoding: $0, as: UTF8.self) }
            let command = try words.isEmpty ? nil : Command.named(words.joined(separator: " "))
            try context.console.print(command.map(Help.page) ?? Help.overview)
        })
}

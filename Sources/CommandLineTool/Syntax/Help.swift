/// Help, made from the table of commands.
enum Help {
    static let width = 80

    static var overview: String {
        let column = Command.all.map(\.name.count).max()
        let commands = Command.groups.map { group in
            section(group.title, group.commands.map { ($0().name, $0().summary) }, column: column)
        }
        return join([
            ["Usage: peerctl [OPTION...] COMMAND [ARGUMENT...]"],
            ["Finds nearby machines and exchanges messages with them, through peerd."],
            [join(commands)],
            section("Options", Option.global.map(\.entry)),
            section("Exit status", ExitStatus.allCases.map { (String($0.rawValue), $0.meaning) }),
            ["`peerctl help COMMAND` explains one command, with examples."],
        ])
    }

    static func page(for command: Command) -> String {
        let usage = command.usage.enumerated().flatMap { index, form in
            wrap(form, after: "\(index == 0 ? "Usage:" : "      ") peerctl \(command.name) ")
        }
        return join([
            usage,
            wrap("\(command.summary). \(command.details)", after: ""),
            section(
                "Commands",
                Command.all.filter { $0.name.hasPrefix(command.name + " ") }.map { ($0.name, $0.summary) }),
            section("Arguments", command.arguments.map { ($0.name, $0.summary) }),
            section("Options", (command.options + [.socket, .timeout, .json]).map(\.entry)),
            [command.examples.count == 1 ? "Example:" : "Examples:"] + command.examples.map { "  " + $0 },
        ])
    }

    private static func section(
        _ title: String, _ entries: [(term: String, text: String)], column: Int? = nil
    ) -> [String] {
        guard let column = column ?? entries.map(\.term.count).max() else { return [] }
        return [title + ":"]
            + entries.flatMap { wrap($0.text, after: "  " + $0.term + .spaces(column - $0.term.count + 2)) }
    }

    /// Later lines are indented as far as `lead` reaches.
    private static func wrap(_ text: String, after lead: String) -> [String] {
        var lines: [String] = []
        var line = lead
        for word in text.split(separator: " ") {
            if line.count + word.count > width, line.count > lead.count {
                lines.append(line)
                line = .spaces(lead.count)
            }
            line += word + " "
        }
        return (lines + [line]).map { String($0.dropLast()) }
    }

    private static func join(_ paragraphs: [[String]]) -> String {
        paragraphs.filter { !$0.isEmpty }.map { $0.joined(separator: "\n") }.joined(separator: "\n\n")
    }
}

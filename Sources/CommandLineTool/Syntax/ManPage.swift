import ControlProtocol
import Model

/// peerctl(1) in roff, made from the table of commands.
enum ManPage {
    static var lines: [String] {
        var lines = [".TH PEERCTL 1 \"\" \"peerd \(Release.version)\"", ".nh", ".ad l"]
        lines += [".SH NAME", #"peerctl \- find nearby machines and exchange messages with them"#]
        lines += [".SH SYNOPSIS", ".B peerctl", "[OPTION...] COMMAND [ARGUMENT...]"]
        lines += [".SH DESCRIPTION", roff(description)]
        lines += [".SH OPTIONS"] + Option.global.map(\.entry).flatMap(entry)
        lines += [".SH COMMANDS"] + Command.all.flatMap(section)
        lines += [".SH EXIT STATUS"] + ExitStatus.allCases.flatMap { entry(String($0.rawValue), $0.meaning) }
        lines += [".SH ENVIRONMENT"] + entry("PEERD_SOCKET", "The daemon's socket, unless --socket names one")
        lines += entry("NO_COLOR", "Turns colour off")
        lines += [".SH FILES"] + entry(SocketPath.system, "The system daemon's socket")
        lines += entry(SocketPath.user(runtimeDirectory: "$XDG_RUNTIME_DIR"), "The socket of your own daemon")
        return lines + [".SH SEE ALSO", ".BR peerd (8),", ".BR peerd.conf (5)"]
    }

    private static let description = """
        peerctl drives the local peerd through its control socket. The system daemon's socket is open to \
        root and to the group peerd. Options go before or after arguments, and -- ends them.
        """

    private static func section(for command: Command) -> [String] {
        [
            [".SS \(roff(command.name))"],
            command.usage.flatMap { [#"\fBpeerctl \#(roff(command.name))\fR \#(roff($0))"#.trimmed, ".br"] }
                .dropLast(),
            [".PP", roff("\(command.summary). \(command.details)".trimmed)],
            command.arguments.flatMap { entry($0.name, $0.summary) },
            command.options.map(\.entry).flatMap(entry),
            [".PP", ".RS 4", ".EX"] + command.examples.map(roff) + [".EE", ".RE"],
        ].flatMap { $0 }
    }

    private static func entry(_ term: String, _ text: String) -> [String] {
        [".TP", #"\fB\#(roff(term))\fR"#, roff(text)]
    }

    /// Escapes what roff would obey, or would turn into a typographic sign that no shell accepts.
    static func roff(_ text: String) -> String {
        let escapes: [Character: String] = [
            "\\": #"\e"#, "-": #"\-"#, "'": #"\(aq"#, "`": #"\(ga"#, "~": #"\(ti"#, "^": #"\(ha"#,
        ]
        return (text.hasPrefix(".") ? #"\&"# : "") + text.map { escapes[$0] ?? String($0) }.joined()
    }
}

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

    /// As help and the man page list it.
    var entry: (term: String, text: String) {
        (
            spelling + (value.map { " " + $0.name } ?? ""),
            summary + (repetition == .adds ? " (may be repeated)" : "")
        )
    }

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

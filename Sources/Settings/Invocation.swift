import Model

/// What peerd's command line asks for.
package enum Invocation: Equatable {
    case run(Settings)
    case print(String)

    package init(arguments: [String]) throws(PeerError) {
        var settings = try Settings()
        var rest = arguments[...]
        while let argument = rest.popFirst() {
            if argument == "--help" || argument == "-h" {
                self = .print(Self.help)
                return
            }
            if argument == "--version" {
                self = .print("peerd \(Release.version)\n")
                return
            }
            let (flag, attached): (String, String?) =
                argument.cut(at: "=").map { ($0, $1) } ?? (argument, nil)
            guard let key = SettingKey.all.first(where: { $0.flag == flag }) else {
                throw .invalid(
                    "unknown option \(flag.quoted)" + Spelling.hint(for: flag, in: SettingKey.all.map(\.flag))
                )
            }
            guard let value = attached ?? rest.popFirst() else {
                throw .invalid("\(flag) needs \(key.placeholder)")
            }
            do {
                try key.apply(&settings, value)
            } catch {
                throw .invalid("\(flag): \(error)")
            }
        }
        self = .run(settings)
    }

    private static var help: String {
        let rows =
            SettingKey.all.map { ("\($0.flag) \($0.placeholder)", $0.summary) }
            + [("--version", "Print the version"), ("--help", "Print this")]
        let width = rows.map(\.0.count).max() ?? 0
        return """
            Usage: peerd [OPTION...]

            Finds nearby peers and keeps an encrypted session with each. Drive it with peerctl.

            \(rows.map { "  " + $0 + String(repeating: " ", count: width + 2 - $0.count) + $1 }.joined(separator: "\n"))

            Example:
              peerd --name alice

            """
    }
}

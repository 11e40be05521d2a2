import Model

/// What peerd's command line asks for.
package enum Invocation {
    case run(SettingsSource)
    case check(SettingsSource)
    case print(String)

    private static let otherOptions = [
        ("--config FILE", "Read this file instead of the usual ones"),
        ("--check-config", "Report any mistakes in the settings, and exit"),
        ("--version", "Print the version"), ("--help", "Print this"),
    ]

    package init(arguments: [String]) throws(PeerError) {
        var source = SettingsSource()
        var isCheck = false
        var rest = arguments[...]
        while let argument = rest.popFirst() {
            let (flag, attached): (String, String?) =
                argument.cut(at: "=").map { ($0, $1) } ?? (argument, nil)
            func value(_ placeholder: String) throws(PeerError) -> String {
                guard let value = attached ?? rest.popFirst() else {
                    throw .invalid("\(flag) needs \(placeholder)")
                }
                return value
            }
            switch flag {
            case "--help", "-h", "--version":
                self = .print(flag == "--version" ? "peerd \(Release.version)\n" : Self.help)
                return
            case "--check-config": isCheck = true
            case "--config": source.configFile = try value("FILE")
            default:
                guard let key = SettingKey.all.first(where: { $0.flag == flag }) else {
                    let known =
                        SettingKey.all.map(\.flag)
                        + Self.otherOptions.map { $0.0.cut(at: " ")?.before ?? $0.0 }
                    throw .invalid("unknown option \(flag.quoted)" + Spelling.hint(for: flag, in: known))
                }
                source.flags.append(Assignment(key: key, value: try value(key.placeholder), origin: flag))
            }
        }
        self = isCheck ? .check(source) : .run(source)
    }

    private static var help: String {
        let rows =
            SettingKey.all.map {
                ("\($0.flag) \($0.placeholder)", $0.summary + ($0.repeats ? "; repeats" : ""))
            } + otherOptions
        let width = rows.map(\.0.count).max() ?? 0
        let table = rows.map { "  " + $0 + String(repeating: " ", count: width + 2 - $0.count) + $1 }
        return """
            Usage: peerd [OPTION...]

            Finds nearby peers and keeps an encrypted session with each. Drive it with peerctl.
            Each setting is also a key in peerd.conf: --auto-connect is AutoConnect=. Flags win.

            \(table.joined(separator: "\n"))

            Example:
              peerd --name alice

            """
    }
}

import Linux
import Model

/// Whose daemon this is, which decides the default paths. A path is nil if the environment does not give it.
package enum Scope: Sendable {
    /// Run by root, or by the user that the package makes.
    case system
    case user

    package static let current: Scope =
        Process.user == 0 || Accounts.name(ofUser: Process.user) == "peerd" ? .system : .user

    var configDirectory: String? {
        self == .system ? "/etc/peerd" : Self.own("XDG_CONFIG_HOME", or: ".config")
    }
    var stateDirectory: String? {
        self == .system ? "/var/lib/peerd" : Self.own("XDG_STATE_HOME", or: ".local/state")
    }

    var socket: String? {
        self == .system ? SocketPath.system : Process.environment("XDG_RUNTIME_DIR").map(SocketPath.user)
    }

    private static func own(_ variable: String, or fallback: String) -> String? {
        (Process.environment(variable) ?? Process.environment("HOME").map { "\($0)/\(fallback)" }).map {
            $0 + "/peerd"
        }
    }
}

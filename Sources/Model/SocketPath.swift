/// Where a daemon listens unless it is told otherwise.
package enum SocketPath {
    package static let system = "/run/peerd/peerd.sock"

    package static func user(runtimeDirectory: String) -> String { runtimeDirectory + "/peerd/peerd.sock" }
}

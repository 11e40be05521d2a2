import ControlProtocol
import Linux

extension SocketPath {
    /// The path given, else `$PEERD_SOCKET`, else the user's socket if it exists, else the system's.
    package static func choose(
        given: String?, environment: (String) -> String? = Process.environment,
        exists: (String) -> Bool = { (try? Files.status(of: $0)) != nil }
    ) -> String {
        if let path = given ?? environment("PEERD_SOCKET") { return path }
        if let own = environment("XDG_RUNTIME_DIR").map(user(runtimeDirectory:)), exists(own) { return own }
        return system
    }
}

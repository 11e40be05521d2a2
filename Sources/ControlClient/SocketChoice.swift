import Glibc
import Linux
import Model

extension SocketPath {
    /// The path given, else `$PEERD_SOCKET`, else the user's socket if it exists, else the system's.
    package static func choose(
        given: String?, environment: (String) -> String? = Process.environment,
        exists: (String) -> Bool = mayExist
    ) -> String {
        if let path = given ?? environment("PEERD_SOCKET") { return path }
        if let own = environment("XDG_RUNTIME_DIR").map(user(runtimeDirectory:)), exists(own) { return own }
        return system
    }

    /// A lookup that fails in any other way must not send a command to another daemon than was meant.
    /// After `su`, the runtime directory is still that of the previous user, and is closed to us.
    package static func mayExist(_ path: String) -> Bool {
        do { return try Files.status(of: path) != nil } catch {
            return error.code != ENOTDIR && error.code != EACCES
        }
    }
}

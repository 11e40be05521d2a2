import Daemon
import Glibc
import Linux
import Model
import Settings
import Systemd

let log = Log()
do {
    switch try Invocation(arguments: Array(CommandLine.arguments.dropFirst())) {
    case .print(let text):
        try FileDescriptor.standardOutput.writeAll(Array(text.utf8))
    case .check(let source):
        _ = try source.load()
        try FileDescriptor.standardOutput.writeAll(Array("The settings are valid.\n".utf8))
    case .run(let source):
        let daemon = try Daemon(source: source, log: log)
        try daemon.run()
        // Worker threads are still there, so the services are left for the kernel to take down.
        withExtendedLifetime(daemon) { exit(0) }
    }
} catch let problems as SettingsSource.Problems {
    for line in problems.lines { log(.error, line) }
    exit(2)
} catch {
    log(.error, "\(error)")
    exit((error as? PeerError)?.name == .invalidParams ? 2 : 1)
}

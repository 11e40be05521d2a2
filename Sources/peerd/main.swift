import Daemon
import Glibc
import Linux
import Settings
import Systemd

let log = Log()
let invocation: Invocation
do {
    invocation = try Invocation(arguments: Array(CommandLine.arguments.dropFirst()))
} catch {
    log(.error, error.message)
    exit(2)
}

do {
    switch invocation {
    case .print(let text):
        try FileDescriptor.standardOutput.writeAll(Array(text.utf8))
    case .run(let settings):
        log.level = settings.logLevel
        let daemon = try Daemon(settings: settings, log: log)
        try daemon.run()
        // The store's thread is still there, so the services are left for the kernel to take down.
        withExtendedLifetime(daemon) { exit(0) }
    }
} catch {
    log(.error, "\(error)")
    exit(1)
}

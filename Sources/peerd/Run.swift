import Daemon
import Glibc
import Linux
import Model
import Runtime
import Settings
import Systemd

/// Returns the exit status.
func run(arguments: [[UInt8]]) -> Int32 {
    let log = Log.standard()
    do {
        switch try Invocation(arguments: arguments.map(text)) {
        case .print(let text):
            try FileDescriptor.standardOutput.writeAll(Array(text.utf8))
        case .check(let source):
            _ = try source.load()
            try FileDescriptor.standardOutput.writeAll(Array("The settings are valid.\n".utf8))
        case .run(let source):
            let daemon = try DaemonProcess(source: source, log: log)
            try daemon.run()
            // Worker threads are still there, so the services are left for the kernel to take down.
            withExtendedLifetime(daemon) { _exit(0) }
        }
        return 0
    } catch let problems as SettingsSource.Problems {
        for line in problems.lines { log(.error, line) }
        return 2
    } catch {
        log(.error, "\(error)")
        return (error as? PeerError)?.name == .invalidParams ? 2 : 1
    }
}

/// Repairing an argument would turn a path into another one.
private func text(of argument: [UInt8]) throws(PeerError) -> String {
    guard let text = String(validating: argument, as: UTF8.self) else {
        throw .invalid("the argument \"\(argument.prefix(100).escaped)\" is not UTF-8")
    }
    return text
}

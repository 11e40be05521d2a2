import CSystemd
import Glibc
import Linux
import Model
import Runtime

extension Log {
    /// Writes to the journal, with fields, when that is where standard error leads, and otherwise plain
    /// lines. Fields get the prefix `PEERD_`.
    package static func standard() -> Log {
        guard standardErrorIsJournal() else { return Log(clock: { SystemClock.now }, write: writeLine) }
        return Log(clock: { SystemClock.now }, write: writeToJournal)
    }

    private static func writeLine(_ message: String, level: LogLevel, fields: Fields) {
        let prefix = level.priority <= LogLevel.warning.priority ? "\(level.rawValue): " : ""
        try? FileDescriptor.standardError.writeAll(Array("peerd: \(prefix)\(message)\n".utf8))
    }

    private static func writeToJournal(_ message: String, level: LogLevel, fields: Fields) {
        let entries =
            ["MESSAGE=\(message)", "PRIORITY=\(level.priority)", "SYSLOG_IDENTIFIER=peerd"]
            + fields.map { "PEERD_\($0)=\($1.printable)" }
        var bytes = entries.flatMap(\.utf8)
        bytes.withUnsafeMutableBytes { buffer in
            var offset = 0
            let parts = entries.map { entry in
                defer { offset += entry.utf8.count }
                return iovec(iov_base: buffer.baseAddress?.advanced(by: offset), iov_len: entry.utf8.count)
            }
            sd_journal_sendv(parts, Int32(parts.count))
        }
    }

    /// See `$JOURNAL_STREAM` in systemd.exec(5): the variable alone may have been inherited.
    private static func standardErrorIsJournal() -> Bool {
        var info = stat()
        return fstat(2, &info) == 0
            && Process.environment("JOURNAL_STREAM") == "\(info.st_dev):\(info.st_ino)"
    }
}

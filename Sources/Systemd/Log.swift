import CSystemd
import Glibc
import Linux
import Model

/// Writes to the journal, with fields, when that is where standard error leads, and otherwise plain lines.
package final class Log {
    package typealias Fields = KeyValuePairs<StaticString, String>

    /// Lines from one place in the code, within one window. The rest are counted, not written.
    private static let burst = 20
    private static let window = Duration.seconds(30)

    private struct Site: Hashable {
        let file: String
        let line: Int
    }

    package var level = LogLevel.info

    private let isJournal = Log.standardErrorIsJournal()
    private var windows: [Site: (start: Instant, count: Int)] = [:]

    package init() {}

    /// `fields` get the prefix `PEERD_`.
    package func callAsFunction(
        _ level: LogLevel, _ message: @autoclosure () -> String, _ fields: @autoclosure () -> Fields = [:],
        file: String = #fileID, line: Int = #line
    ) {
        guard level.priority <= self.level.priority else { return }
        let (site, now) = (Site(file: file, line: line), SystemClock.now)
        var current = windows[site] ?? (now, 0)
        var note = ""
        if now - current.start > Self.window {
            if current.count > Self.burst {
                note = " (\(current.count - Self.burst) similar lines were left out)"
            }
            current = (now, 0)
        }
        current.count += 1
        windows[site] = current
        guard current.count <= Self.burst || self.level == .debug else { return }
        if current.count == Self.burst, self.level != .debug {
            note = " (leaving out similar lines for a while)"
        }
        write(message().printable + note, level: level, fields: fields())
    }

    private func write(_ message: String, level: LogLevel, fields: Fields) {
        guard isJournal else {
            let prefix = level.priority <= LogLevel.warning.priority ? "\(level.rawValue): " : ""
            try? FileDescriptor.standardError.writeAll(Array("peerd: \(prefix)\(message)\n".utf8))
            return
        }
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

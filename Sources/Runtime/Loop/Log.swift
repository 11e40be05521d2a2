import Model

/// Passes lines on to wherever the process logs, leaving out those that repeat too fast.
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

    private let clock: () -> Instant
    private let write: (String, LogLevel, Fields) -> Void
    private var windows: [Site: (start: Instant, count: Int)] = [:]

    package init(clock: @escaping () -> Instant, write: @escaping (String, LogLevel, Fields) -> Void) {
        self.clock = clock
        self.write = write
    }

    package func callAsFunction(
        _ level: LogLevel, _ message: @autoclosure () -> String, _ fields: @autoclosure () -> Fields = [:],
        file: String = #fileID, line: Int = #line
    ) {
        guard level.priority <= self.level.priority else { return }
        let site = Site(file: file, line: line)
        let now = clock()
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
        write(message().printable + note, level, fields())
    }
}

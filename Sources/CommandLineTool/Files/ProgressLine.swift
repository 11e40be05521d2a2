import ControlProtocol
import Linux
import Model

/// A progress bar on standard error, if that is a terminal. It changes no setting, so a signal may end us.
final class ProgressLine {
    private static let interval = Duration.milliseconds(250)

    let isShown = FileDescriptor.standardError.isTerminal && Process.environment("TERM") != "dumb"
    private let title: String
    private var meter: TransferMeter
    private var due = Instant.zero
    private var isDrawn = false

    init(title: String, bytesEach: Double?) {
        self.title = title
        meter = TransferMeter(bytesEach: bytesEach)
    }

    /// When to call `drawIfDue` if nothing happens before.
    var nextDrawing: Instant? { meter.isRunning ? due : nil }

    func follow(_ transfer: TransferSummary) {
        if isShown { meter.follow(transfer) }
    }

    func drawIfDue() {
        let now = SystemClock.now
        guard let nextDrawing, now >= nextDrawing else { return }
        due = now + Self.interval
        isDrawn = true
        write(meter.line(title: title, width: Terminal(.standardError).size.columns - 1, now: now))
    }

    /// Call before writing anything else.
    func erase() {
        if isDrawn { write("") }
        isDrawn = false
    }

    private func write(_ line: String) {
        try? FileDescriptor.standardError.writeAll(Array(("\r" + line + Control.eraseToEnd).utf8))
    }
}

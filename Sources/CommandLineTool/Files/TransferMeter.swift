import ControlProtocol
import Model

/// Adds up the transfers of one command, and works out their rate.
struct TransferMeter {
    /// The rate is the mean over about this long.
    private static let window = Duration.seconds(5)

    /// What each peer is to get, if that is known. Bytes are `Double`, so that no sum overflows.
    private let bytesEach: Double?
    private var peers: Set<PeerID> = []
    private var running: [String: Double] = [:]
    private var finished = 0.0
    /// Leaves out what a resumed transfer starts with.
    private var moved = 0.0
    private var samples = Queue<(time: Instant, moved: Double)>()

    init(bytesEach: Double?) { self.bytesEach = bytesEach }

    var isRunning: Bool { !running.isEmpty }

    mutating func follow(_ transfer: TransferSummary) {
        peers.insert(transfer.peer)
        let key = "\(transfer.id) \(transfer.peer)"
        let done = Double(transfer.done)
        if let before = running[key] { moved += max(0, done - before) }
        running[key] = transfer.state == .running ? done : nil
        if transfer.state == .finished { finished += done }
    }

    /// `name [#####     ] 50%  1.0 MiB of 2.0 MiB  1.0 MiB/s  0:01 left`, with less of it where it must fit.
    mutating func line(title: String, width: Int, now: Instant) -> String {
        samples.append((now, moved))
        while samples.count > 2, now - samples[1].time >= Self.window { _ = samples.popFirst() }
        let seconds = (now - samples[0].time).inSeconds
        let rate = seconds > 0 ? (moved - samples[0].moved) / seconds : nil
        let done = running.values.reduce(finished, +)
        let speed = rate.map { "  \($0.asSize)/s" } ?? ""
        guard let total = bytesEach.map({ $0 * Double(peers.count) }), total > 0 else {
            let figures = "  " + done.asSize + speed
            return (title.fitted(to: width - figures.count) + figures).fitted(to: width)
        }
        let share = min(1, done / total)
        let left = rate.flatMap { $0 > 0 ? Duration(seconds: max(0, total - done) / $0) : nil }
        let amounts = width >= 79 ? "  \(done.asSize) of \(total.asSize)" : ""
        let figures = " \(Int(share * 100))%" + amounts + speed + (left.map { "  \($0.asClock) left" } ?? "")
        let name = title.fitted(to: width / 5)
        // Sized for the longest figures, so that the bar keeps still.
        let cells = min(40, width - name.displayWidth - (amounts.isEmpty ? 33 : 56))
        let filled = Int(share * Double(cells))
        let bar =
            cells < 5 ? "" : " [\(String(repeating: "#", count: filled))\(String.spaces(cells - filled))]"
        return (name + bar + figures).fitted(to: width)
    }
}

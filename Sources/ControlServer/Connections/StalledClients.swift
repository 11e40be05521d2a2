import Model
import Runtime

/// While memory is short, takes it back from clients that hold much and make no progress, the largest first.
final class StalledClients {
    /// A client that holds less is left alone.
    private static let muchBytes = 64 << 10
    private static let interval = Duration.milliseconds(250)

    private let runtime: Runtime
    private let connections: () -> [ControlConnection]
    private lazy var timer = Timer(on: runtime.loop) { [weak self] in self?.review() }

    init(runtime: Runtime, connections: @escaping () -> [ControlConnection]) {
        self.runtime = runtime
        self.connections = connections
        runtime.memory.onShortage.append { [weak self] in
            if let self, timer.deadline == nil { timer.fire(after: Self.interval) }
        }
    }

    private func review() {
        guard runtime.memory.isShort else { return }
        timer.fire(after: Self.interval)
        let all = connections()
        for connection in all { connection.retryReading() }
        let holders = all.map { (connection: $0, bytes: $0.heldBytes) }.filter { $0.bytes >= Self.muchBytes }
        for (connection, bytes) in holders.sorted(by: { $0.bytes > $1.bytes }) {
            guard let loss = connection.giveWayIfStalled() else { continue }
            let action = loss == .line ? "dropped the unfinished line of" : "disconnected"
            runtime.log(
                .info,
                "\(action) a stalled client of user \(connection.user.id), which held \(bytes >> 10) KiB of MemoryLimit="
            )
            // Those that wait take the memory first, which may be enough for them.
            return timer.fire(after: .zero)
        }
    }
}

import Model
import Runtime
import Session

/// Runs the session that the daemon has with itself.
final class LoopbackDriver {
    /// After so many, other events get their turn.
    private static let stepsPerTurn = 8

    private let loop: any EventLoop
    private let accept: (Channel) -> Void
    private var loopback: Loopback?
    private lazy var task = CoalescedTask(loop: loop) { [weak self] in self?.carry() }
    private lazy var nextTurn = Timer(on: loop) { [weak self] in self?.carry() }

    init(memory: MemoryAccount, loop: any EventLoop, accept: @escaping (Channel) -> Void) {
        self.loop = loop
        self.accept = accept
        loopback = Loopback(memory: memory, now: loop.now) { [weak self] in self?.task.schedule() }
    }

    var multiplexer: Multiplexer? { loopback?.near }
    var state: SessionState { loopback == nil ? .disconnected : .connected }

    func end() { loopback.take()?.end() }

    private func carry() {
        guard nextTurn.deadline == nil else { return }
        for _ in 0..<Self.stepsPerTurn where loopback?.carry(accept: accept) != true { return }
        nextTurn.fire(after: .zero)
    }
}

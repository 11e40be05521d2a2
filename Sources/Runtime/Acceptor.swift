import Linux
import Model

/// Takes connections from a listening socket, for as long as it is kept.
package final class Acceptor {
    /// More than one, or on a busy loop callers would time out in the backlog.
    private static let connectionsPerTurn = 16

    private let socket: FileDescriptor
    private let runtime: Runtime
    private let onAccept: (FileDescriptor) -> Void
    private var watch: (any Watch)?
    private lazy var pause = Timer(on: runtime.loop) { [weak self] in self?.watch?.isPaused = false }

    package init(_ socket: FileDescriptor, runtime: Runtime, onAccept: @escaping (FileDescriptor) -> Void)
        throws(SystemError)
    {
        self.socket = socket
        self.runtime = runtime
        self.onAccept = onAccept
        watch = try runtime.loop.watch(socket, for: .readable) { [weak self] _ in self?.accept() }
    }

    private func accept() {
        do {
            for _ in 0..<Self.connectionsPerTurn {
                guard let connection = try socket.accept() else { return }
                onAccept(connection)
            }
        } catch {
            // Descriptors have most likely run out. The socket stays readable, and would spin the loop.
            runtime.log(.warning, "\(error)")
            watch?.isPaused = true
            pause.fire(after: .milliseconds(100))
        }
    }
}

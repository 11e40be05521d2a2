import Linux
import Model
import Systemd

/// Takes connections from a listening socket, for as long as it is kept.
final class Acceptor {
    /// More than one, or on a busy loop callers would time out in the backlog.
    private static let connectionsPerTurn = 16

    private var watch: Watch?
    private var pause: Timer?

    init(_ socket: FileDescriptor, node: Node, accepted: @escaping (FileDescriptor) -> Void)
        throws(SystemError)
    {
        pause = Timer(on: node.loop) { [unowned self] in watch?.isPaused = false }
        watch = try Watch(socket, for: .readable, on: node.loop) { [unowned self] _ in
            do {
                for _ in 0..<Self.connectionsPerTurn {
                    guard let connection = try socket.accept() else { return }
                    accepted(connection)
                }
            } catch {
                // Out of descriptors, most likely. The socket stays readable, and would spin the loop.
                node.log(.warning, "\(error)")
                watch?.isPaused = true
                pause?.fire(after: .milliseconds(100))
            }
        }
    }
}

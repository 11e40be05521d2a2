import Linux
import Model

/// Joins a stream to a TCP connection, which is reset unless the stream ends cleanly.
final class TCPEnd: StreamEnd {
    private static let name = "the TCP connection"

    private let connection: FileDescriptor
    private var outbound: Pump
    private var inbound: Pump
    private var isShutDown = false

    /// Call this as soon as the connection exists: it is then reset even if this process is killed.
    static func prepare(_ connection: FileDescriptor) {
        TCPSocket.discardOnClose(connection)
        TCPSocket.sendAtOnce(connection)
    }

    init(_ socket: FileDescriptor, connection: FileDescriptor) {
        self.connection = connection
        (outbound, inbound) = (Pump(from: connection, to: socket), Pump(from: socket, to: connection))
    }

    var hasSentAll: Bool { outbound.isFinished }
    var hasReceivedAll: Bool { inbound.isFinished }

    /// A reset is noticed even while neither pump uses the connection. After our own shutdown, though,
    /// a clean end would meet that interest too.
    var interests: [Poll.Interest?] {
        [outbound.interest, inbound.interest, isShutDown ? nil : .closed(connection)]
    }

    func advance() throws(StreamFault) {
        try outbound.send(from: Self.name)
        try inbound.receive(into: Self.name)
        do { try TCPSocket.checkConnected(connection) } catch {
            throw .failure(to: "use \(Self.name)", error)
        }
    }

    func passOnEnd() {
        connection.shutDownWriting()
        isShutDown = true
    }

    func stopSending() { outbound.stop() }

    func finish() { TCPSocket.deliverOnClose(connection) }

    func abandon() -> Duration { .zero }
}

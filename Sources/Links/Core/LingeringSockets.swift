import Linux
import Model
import Runtime

/// Sockets that are closing with last bytes to send. Each is kept until the other side closes too, because
/// closing with input unread resets a connection, and those bytes could be lost.
package final class LingeringSockets {
    private static let closeTimeout = Duration.milliseconds(500)
    private static let maxSockets = 512

    private final class Entry {
        let socket: FileDescriptor
        let packetBytes: Int?
        var unsent: ByteQueue
        var watch: (any Watch)?
        var timer: Timer?

        init(socket: FileDescriptor, unsent: ByteQueue, packetBytes: Int?) {
            self.socket = socket
            self.unsent = unsent
            self.packetBytes = packetBytes
        }

        /// Returns whether the other side has closed.
        func advance() throws(SystemError) -> Bool {
            if !unsent.isEmpty {
                unsent.consume(try socket.send(unsent.bytes.prefix(packetBytes ?? .max)))
                if unsent.isEmpty {
                    if packetBytes == nil { socket.shutDownWriting() }
                    watch?.interest = .readable
                }
            }
            return try socket.read(upTo: 64 << 10)?.isEmpty == true
        }
    }

    private let loop: any EventLoop
    private var entries: [Int32: Entry] = [:]
    private var completions: [() -> Void] = []

    init(loop: any EventLoop) { self.loop = loop }

    /// `packetBytes` is for an L2CAP socket, which takes only so much at once, and cannot be half closed.
    func send(_ bytes: ByteQueue, on socket: FileDescriptor, packetBytes: Int? = nil) {
        let entry = Entry(socket: socket, unsent: bytes, packetBytes: packetBytes)
        entry.watch = try? loop.watch(socket, for: [.readable, .writable]) { [weak self, weak entry] _ in
            if (try? entry?.advance()) != false { self?.finish(socket) }
        }
        guard entry.watch != nil, entries.count < Self.maxSockets else { return }
        entry.timer = Timer(on: loop) { [weak self] in
            TCPSocket.discardOnClose(socket)
            self?.finish(socket)
        }
        entry.timer?.fire(after: Self.closeTimeout)
        entries[socket.raw] = entry
    }

    /// Calls `completion` once no socket is left, which takes `closeTimeout` at most.
    package func whenAllHaveClosed(_ completion: @escaping () -> Void) {
        if entries.isEmpty { completion() } else { completions.append(completion) }
    }

    private func finish(_ socket: FileDescriptor) {
        entries[socket.raw] = nil
        while entries.isEmpty, let completion = completions.popLast() { completion() }
    }
}

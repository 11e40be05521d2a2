import Linux
import Model
import Systemd

/// Sockets that are closing with last words. Each is kept until the other side closes too, because
/// closing with input unread resets a connection, and the words could be lost.
final class Farewells {
    private static let patience = Duration.milliseconds(500)
    private static let maxSockets = 512

    private let loop: EventLoop
    private var open: [Int32: (watch: Watch, timer: Timer)] = [:]
    private var whenDone: [() -> Void] = []

    init(loop: EventLoop) { self.loop = loop }

    /// `packetBytes` is for an L2CAP socket, which takes only so much at once, and cannot be half closed.
    func send(_ bytes: ByteQueue, on socket: FileDescriptor, packetBytes: Int? = nil) {
        var unsent = bytes
        let watch = try? Watch(socket, for: [.readable, .writable], on: loop) { [unowned self] _ in
            do {
                if !unsent.isEmpty {
                    unsent.consume(try socket.send(unsent.bytes.prefix(packetBytes ?? .max)))
                    if unsent.isEmpty {
                        if packetBytes == nil { socket.shutDownWriting() }
                        open[socket.raw]?.watch.interest = .readable
                    }
                }
                if try socket.read(upTo: 64 << 10)?.isEmpty == true { finish(socket) }
            } catch {
                finish(socket)
            }
        }
        guard let watch, open.count < Self.maxSockets else { return }
        let timer = Timer(on: loop) { [unowned self] in
            TCPSocket.discardOnClose(socket)
            finish(socket)
        }
        timer.fire(after: Self.patience)
        open[socket.raw] = (watch, timer)
    }

    /// Calls `completion` once no socket is left, which takes `patience` at most.
    func finished(_ completion: @escaping () -> Void) {
        if open.isEmpty { completion() } else { whenDone.append(completion) }
    }

    private func finish(_ socket: FileDescriptor) {
        open[socket.raw] = nil
        while open.isEmpty, let completion = whenDone.popLast() { completion() }
    }
}

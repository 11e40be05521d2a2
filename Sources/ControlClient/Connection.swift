import ControlProtocol
import Glibc
import Linux
import Model

/// Lines to and from the control socket. It reads while it writes, so neither end can block the other.
package struct Connection {
    enum Wakeup {
        case line(DaemonLine)
        case otherReady, timedOut
    }

    private static let readBytes = 256 << 10
    private static let retryInterval = Duration.milliseconds(20)

    private let socket: FileDescriptor
    private let path: String
    private var outgoing = ByteQueue()
    private var writtenBytes = 0
    /// Each goes with the byte at `position`, counted from the start of the connection.
    private var descriptors = Queue<(position: Int, descriptor: FileDescriptor)>()
    private var incoming = LineSplitter()

    /// A full backlog is waited out until `deadline`.
    package init(path: String, deadline: Instant) throws(CallFailure) {
        self.path = path
        while true {
            do {
                socket = try UnixSocket.connect(to: path)
                return
            } catch {
                guard error.code == EAGAIN, SystemClock.now < deadline else {
                    throw CallFailure(Diagnosis.explain(error, socket: path))
                }
                _ = try? Poll.wait(for: [], until: SystemClock.now + Self.retryInterval)
            }
        }
    }

    package var hasUnwrittenBytes: Bool { !outgoing.isEmpty }

    var backlog: Poll.Interest? { outgoing.isEmpty ? nil : .writable(socket) }

    /// What to wait for before the next `write` and `read`.
    package var interest: Poll.Interest {
        outgoing.isEmpty ? .readable(socket) : .readable(socket).or(.writable(socket))
    }

    /// The daemon sees the end at once, even if the descriptor is still being polled.
    package func shutDown() { socket.shutDownBoth() }

    /// A `descriptor` goes with the line's first byte.
    package mutating func enqueue(_ line: [UInt8], passing descriptor: FileDescriptor? = nil) {
        if let descriptor { descriptors.append((writtenBytes + outgoing.count, descriptor)) }
        outgoing.append(line)
    }

    /// The next whole line of those that have been read.
    package mutating func takeLine() throws(CallFailure) -> DaemonLine? {
        guard let line = incoming.next() else { return nil }
        guard case .text(let bytes) = line else {
            throw .unreadable("a line passes the limit of \(ByteCount.spoken(Limits.controlLineBytes))")
        }
        do {
            return try DaemonLine(json: JSON(parsing: bytes))
        } catch {
            throw .unreadable(error.message)
        }
    }

    /// Writes and reads until there is a line, for a client that may block.
    mutating func wait(until deadline: Instant?, orForAny others: [Poll.Interest?]) throws(CallFailure)
        -> Wakeup
    {
        while true {
            if let line = try takeLine() { return .line(line) }
            try write()
            let ready: [Bool]
            do {
                ready = try Poll.wait(for: [.readable(socket), backlog] + others, until: deadline)
            } catch {
                throw CallFailure(error)
            }
            if ready[2...].contains(true) { return .otherReady }
            if ready[0] { try read() }
            if !ready.contains(true) { return .timedOut }
        }
    }

    /// A closed connection is left for `read` to find, after whatever the daemon said before it closed.
    package mutating func write() throws(CallFailure) {
        while !outgoing.isEmpty {
            let due = descriptors.first.flatMap { $0.position == writtenBytes ? $0.descriptor : nil }
            let following = descriptors.first { $0.position > writtenBytes }
            let length = following.map { $0.position - writtenBytes } ?? outgoing.count
            let count: Int
            do {
                let bytes = outgoing.bytes.prefix(length)
                count = if let due { try socket.send(bytes, passing: due) } else { try socket.send(bytes) }
            } catch {
                guard error.code == EPIPE || error.code == ECONNRESET else { throw CallFailure(error) }
                outgoing = ByteQueue()
                descriptors = Queue()
                return
            }
            guard count > 0 else { return }
            if due != nil { _ = descriptors.popFirst() }
            outgoing.consume(count)
            writtenBytes += count
        }
    }

    /// Takes what has come, if anything has.
    package mutating func read() throws(CallFailure) {
        do {
            guard let bytes = try socket.read(upTo: Self.readBytes) else { return }
            if !bytes.isEmpty { return incoming.append(bytes) }
        } catch {
            guard error.code == ECONNRESET else { throw CallFailure(error) }
        }
        throw CallFailure(PeerError(.noDaemon, "the daemon at \(path) went away; its log may say why"))
    }
}

import ControlProtocol
import Glibc
import Linux
import Model

/// Lines to and from the control socket. It reads while it writes, so neither end can block the other.
struct Connection {
    enum Wakeup {
        case line(DaemonLine)
        case otherReady, timedOut
    }

    private static let readBytes = 256 << 10
    private static let retryInterval = Duration.milliseconds(20)

    private let socket: FileDescriptor
    private let path: String
    private var outgoing = ByteQueue()
    private var incoming = LineSplitter()

    /// A full backlog is waited out until `deadline`.
    init(path: String, deadline: Instant) throws(CallFailure) {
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

    /// Written during `wait`.
    mutating func enqueue(_ request: Request) { outgoing.append(request.json.line) }

    mutating func wait(until deadline: Instant?, orFor other: Poll.Interest?) throws(CallFailure) -> Wakeup {
        while true {
            if let line = incoming.next() { return .line(try parse(line)) }
            write()
            let ready: [Bool]
            do {
                let room: Poll.Interest? = outgoing.isEmpty ? nil : .writable(socket)
                ready = try Poll.wait(for: [.readable(socket), other, room], until: deadline)
            } catch {
                throw CallFailure(error)
            }
            if ready[1] { return .otherReady }
            if ready[0] { try read() }
            if !ready.contains(true) { return .timedOut }
        }
    }

    /// A failure is left for `read` to find, after whatever the daemon said before it closed.
    private mutating func write() {
        guard !outgoing.isEmpty else { return }
        outgoing.consume((try? socket.send(outgoing.bytes)) ?? outgoing.count)
    }

    private mutating func read() throws(CallFailure) {
        do {
            guard let bytes = try socket.read(upTo: Self.readBytes) else { return }
            if !bytes.isEmpty { return incoming.append(bytes) }
        } catch {
            guard error.code == ECONNRESET else { throw CallFailure(error) }
        }
        throw CallFailure(PeerError(.noDaemon, "the daemon at \(path) went away; its log may say why"))
    }

    private func parse(_ line: LineSplitter.Line) throws(CallFailure) -> DaemonLine {
        guard case .text(let bytes) = line else {
            throw .unreadable("a line passes the limit of \(ByteCount.spoken(Limits.controlLineBytes))")
        }
        do {
            return try DaemonLine(json: JSON(parsing: bytes))
        } catch {
            throw .unreadable(error.message)
        }
    }
}

import ControlProtocol
import Daemon
import Linux
import Model
import Runtime

/// A program on a daemon's control socket. It also checks that each call ends, and that each
/// failure is explained.
final class Client {
    typealias Completion<Reply> = (Result<Reply, CallFailure>) -> Void

    /// How long after its own timeout a call may end. A file may need two sessions, of
    /// `Grace` each, to give up.
    private static let patience = Duration.seconds(170)

    var onEvent: ((EventType, JSONObject) throws -> Void)?

    private let name: String
    private let users: VirtualLoop
    private let socket: FileDescriptor
    private var watch: (any Watch)?
    private var input = LineSplitter()
    private var calls: [Int64: (Result<JSONObject, CallFailure>) -> Void] = [:]
    private var lastID: Int64 = 0

    init(of daemon: Daemon, on loop: VirtualLoop, users: VirtualLoop) {
        name = daemon.runtime.settings.name.text
        self.users = users
        let (ours, theirs) = Client.socketPair()
        socket = ours
        loop.post { daemon.control.serve(theirs) }
        watch = users.watch(ours, for: .readable) { [weak self] _ in self?.read() }
    }

    static func socketPair() -> (FileDescriptor, FileDescriptor) {
        Verdict.require {
            let (one, other) = try UnixSocket.pair()
            for end in [one, other] { try end.setNonBlocking() }
            return (one, other)
        }
    }

    var isIdle: Bool { calls.isEmpty }

    /// `completion` is never called if the daemon ends first. `timeout` is the one that the parameters give.
    func call<Parameters, Reply>(
        _ method: Method<Parameters, Reply>, passing descriptor: FileDescriptor? = nil,
        timeout: Duration = .zero,
        _ fill: (inout Parameters) -> Void = { _ in }, completion: @escaping Completion<Reply> = { _ in }
    ) {
        guard watch != nil else { return }
        lastID += 1
        let request = Request(id: .integer(lastID), method: method.name, params: Parameters(fill).fields)
        let line = request.json.line
        Verdict.trace("\(name) <- \(String(decoding: line.prefix(240).dropLast(), as: UTF8.self))")
        calls[lastID] = { [name] result in
            if let error = result.failure?.error,
                error.message.isEmpty || !(method.errors + [.invalidParams]).contains(error.name)
            {
                Verdict.broke(
                    .failureNamesItsCause,
                    "\(method.name) on \(name) fails with \(error.name.text): \(error.message)")
            }
            completion(result.map { fields in Verdict.require { try Reply(fields: fields) } })
        }
        users.scheduler.after(timeout + Self.patience) { [self, id = lastID] in
            if calls[id] != nil {
                Verdict.broke(.nobodyStalls, "\(method.name) on \(name), call \(id), has no answer")
            }
        }
        let count = try? descriptor.map { try socket.send(line[...], passing: $0) } ?? socket.send(line[...])
        guard let count else { return close() }
        if count != line.count { Verdict.fail("a request does not fit the socket's buffer") }
        users.scheduler.needsPoll = true
    }

    /// Takes what the daemon had written, and drops the calls that are left.
    func close() {
        read()
        watch = nil
        calls = [:]
        socket.shutDownBoth()
    }

    private func read() {
        while watch != nil, let bytes = try? socket.read(upTo: 64 << 10) {
            if bytes.isEmpty {
                watch = nil
                calls = [:]
            }
            input.append(bytes)
            while case .text(let line)? = input.next() { Verdict.require { try handle(line) } }
        }
    }

    private func handle(_ line: ArraySlice<UInt8>) throws {
        Verdict.trace("\(name) -> \(String(decoding: line.prefix(400), as: UTF8.self))")
        switch try DaemonLine(json: JSON(parsing: line)) {
        case .reply(let id, let result): calls.removeValue(forKey: try Int64(json: id))?(result)
        case .event(let fields): try onEvent?(fields.required("type"), fields)
        }
    }
}

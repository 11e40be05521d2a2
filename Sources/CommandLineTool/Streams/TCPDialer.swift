import Glibc
import Linux
import Model

/// Connects to the first of some endpoints that answers, without blocking.
final class TCPDialer {
    private static let connectTimeout = Duration.seconds(10)

    /// Call `advance` when the interest is met, or this has passed.
    private(set) var deadline = Instant.zero
    private var untried: ArraySlice<Endpoint>
    private var attempt: (socket: FileDescriptor, endpoint: Endpoint)?
    private var firstError: SystemError?

    init(_ endpoints: [Endpoint]) { untried = endpoints[...] }

    var interest: Poll.Interest? { attempt.map { .writable($0.socket) } }

    /// Nil until it has connected. Throws the first failure once every endpoint has failed.
    func advance() throws(SystemError) -> FileDescriptor? {
        if let (socket, endpoint) = attempt {
            let isAnswered = try Poll.wait(for: [interest], until: .zero) == [true]
            guard isAnswered || SystemClock.now >= deadline else { return nil }
            do throws(SystemError) {
                guard isAnswered else { throw SystemError("connect", code: ETIMEDOUT) }
                try TCPSocket.checkConnected(socket)
                return socket
            } catch {
                record(error, at: endpoint)
            }
        }
        while let endpoint = untried.popFirst() {
            do {
                let socket = try TCPSocket.connect(to: endpoint)
                TCPEnd.prepare(socket)
                attempt = (socket, endpoint)
                deadline = SystemClock.now + Self.connectTimeout
                return nil
            } catch {
                record(error, at: endpoint)
            }
        }
        throw firstError ?? SystemError("connect", code: EDESTADDRREQ)
    }

    private func record(_ error: SystemError, at endpoint: Endpoint) {
        firstError = firstError ?? SystemError("connect to \(endpoint.text(zone: nil))", code: error.code)
    }
}

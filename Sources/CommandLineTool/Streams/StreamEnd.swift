import ControlClient
import Linux
import Model

/// What a stream is joined to on this machine. It copies to and from the stream's socket.
protocol StreamEnd: AnyObject {
    /// Call `advance` when one of these is met.
    var interests: [Poll.Interest?] { get }
    /// Also call it when this has passed.
    var deadline: Instant? { get }
    /// All that there is to send is in the socket. It is complete, unless there is a `failure`.
    var hasSentAll: Bool { get }
    /// Why the stream is to break once the peer has what was sent.
    var failure: PeerError? { get }
    /// The socket has been read to its end, clean or not, and everything was passed on.
    var hasReceivedAll: Bool { get }

    /// Never blocks.
    func advance() throws(StreamFault)
    /// Passes on the end of the peer's bytes, which is now known to be clean.
    func passOnEnd() throws(SystemError)
    /// The peer has failed. From now on, only what it sent before that is passed on.
    func stopSending()
    /// The stream has ended cleanly in both directions.
    func finish()
    /// The stream has broken. Returns how long to wait before letting go of this end.
    func abandon() -> Duration
}

extension StreamEnd {
    var deadline: Instant? { nil }
    var failure: PeerError? { nil }

    func finish() {}
}

enum StreamFault: Error {
    /// The stream's socket failed, and the daemon may know why.
    case socket
    case local(PeerError)

    static func failure(to operation: String, _ error: SystemError) -> StreamFault {
        .local(PeerError(.systemError, SystemError(operation, code: error.code).description))
    }
}

extension Pump {
    /// For a pump from `name` to the stream's socket.
    mutating func send(from name: String) throws(StreamFault) {
        do { try advance() } catch {
            guard case .reading(let cause) = error else { throw .socket }
            throw .failure(to: "read \(name)", cause)
        }
    }

    /// For a pump from the stream's socket to `name`.
    mutating func receive(into name: String) throws(StreamFault) {
        do { try advance() } catch {
            guard case .writing(let cause) = error else { throw .socket }
            throw .failure(to: "write to \(name)", cause)
        }
    }
}

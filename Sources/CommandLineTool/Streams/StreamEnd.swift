import ControlClient
import Linux
import Model

/// What a stream is joined to on this machine. It copies to and from the stream's socket.
protocol StreamEnd: AnyObject {
    /// Call `advance` when one of these is met.
    var interests: [Poll.Interest?] { get }
    /// All that there is to send is in the socket, and it is complete.
    var hasSentAll: Bool { get }
    /// The socket has been read to its end, clean or not, and everything was passed on.
    var hasReceivedAll: Bool { get }

    /// Never blocks.
    func advance() throws(StreamFault)
    /// Passes on the end of the peer's bytes, which is now known to be clean.
    func passOnEnd()
    /// The stream has ended cleanly in both directions.
    func finish()
    /// The stream has broken. Returns how long to wait before letting go of this end.
    func abandon() -> Duration
}

extension StreamEnd {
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

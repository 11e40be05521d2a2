import ControlProtocol
import Linux

/// A control connection that has turned into raw bytes.
struct RawConnection {
    let socket: FileDescriptor
    /// What the client had sent after its request.
    let unread: [UInt8]
    let requestID: JSON?

    /// The socket's buffer is otherwise empty whenever this is called, so a line fits.
    func reply(_ result: Result<some Record, CallFailure>) {
        guard let requestID else { return }
        _ = try? socket.send(DaemonLine.reply(id: requestID, result.map(\.fields)).json.line[...])
    }
}

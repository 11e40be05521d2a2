import Linux
import Model

/// Where a call's bytes come from or go: a descriptor that the client passed, or its own connection.
enum DataPath {
    case descriptor(FileDescriptor)
    case connection

    /// Without a descriptor, the connection is kept from starting any other call.
    init(_ call: AnyCall, needsConfirming: Bool) throws(PeerError) {
        if let descriptor = call.descriptor {
            self = .descriptor(descriptor)
            return
        }
        guard call.connection?.canDetach == true, !needsConfirming else {
            throw .invalid(
                "pass a descriptor, or make this the only call under way on its connection, without \"confirm\""
            )
        }
        call.holdConnection()
        self = .connection
    }
}

import Linux
import Model
import Session

/// Why a link ended, or never became one.
package enum LinkFailure: Error, CustomStringConvertible {
    case system(SystemError)
    case security(String)
    case violation(ProtocolViolation)
    case excluded
    case closed
    case silent
    /// Small packets have just passed, and this one does not.
    case largePacketLost(bytes: Int)
    case wrongKey(PeerID)
    /// A relay would not carry the link, or has stopped.
    case notRelayed(PeerError.Name)
    case noBluetooth
    /// The peer, its key proved, would not have us; or its hello showed that we cannot talk.
    case refused(PeerError.Name)

    package init(_ error: any Error) {
        switch error {
        case let failure as LinkFailure: self = failure
        case let error as SystemError: self = .system(error)
        case let violation as ProtocolViolation: self = .violation(violation)
        default: self = .security("\(error)")
        }
    }

    package var description: String {
        switch self {
        case .system(let error): error.cause.lowercased()
        case .security(let cause): cause
        case .violation(let violation): "it broke the protocol: \(violation)"
        case .excluded: "the way there is through an interface that Interface= leaves out"
        case .closed: "it closed the connection"
        case .silent: "no answer"
        case .largePacketLost(let bytes): "a packet of \(bytes) bytes gets no answer"
        case .notRelayed(.notTrusted): "a relay on the way does not trust both ends and its neighbours"
        case .notRelayed(.busy): "a relay on the way carries too many links"
        case .notRelayed: "the way through the relays is broken"
        case .noBluetooth: "Bluetooth is not available here"
        case .wrongKey(let id): "another peer (\(id.short)) answers there"
        case .refused(let reason): "it refused the link (\(reason.text))"
        }
    }
}

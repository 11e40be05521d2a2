import Linux
import Model

/// Something that a layer has seen go wrong, and that lasts.
package enum Trouble {
    case badConfig(problems: [String])
    case restartNeeded(keys: [String])
    case portTaken(using: UInt16)
    /// With `only`, the other family works.
    case discoveryFailed(interface: String, only: IPAddress.Family?, SystemError)
    /// `place` is its address, if it has given no name.
    case incompatibleVersion(PeerLabel, place: String? = nil)
    case wrongMeshKey(PeerLabel)
    /// TLS has proved that another daemon holds our key.
    case ownKeySeen(place: String)
    /// A peer says that another daemon holds our key.
    case ownKeyReported(by: PeerLabel)
    case peerIsCloned(PeerLabel)
    case inboxFull(cursor: Label)
    case outboxStuck(PeerID, cause: any Error)
    /// A value of this writer has been refused for lack of room.
    case valuesFull(writer: PeerLabel, isHeld: Bool)
    /// A queued message has been dropped, since the peer's rules refuse it.
    case queuedMessageRefused(by: PeerLabel, topic: Topic)
    /// `JoinTokenFile=` has not led to a membership.
    case joinFailed(file: String, cause: any Error)
    /// Rules name local users, but the receive directory cannot be closed to them.
    case filesExposed(directory: String, cause: String)
    case diskFull(directory: String)
    case driveMissing(directory: String, mountPoint: String, record: String)
    case storageFailed(cause: String)
}

import Linux
import Model
import Values

package enum FleetFailure: Error {
    case noFleet
    case alreadyInFleet(name: String)
    /// The token or the key is for another fleet than ours.
    case otherFleet(ours: String)
    case noSigningKey
    /// Leaving would delete this machine's copy of the signing key.
    case holdsSigningKey
    /// Leaving would be followed by joining again.
    case hasTokenFile(String)
    case busy

    case notMember(PeerLabel)
    case alreadyMember(PeerLabel)
    case removed(PeerLabel)
    case ownRemoval
    case lastAdministrator
    case shutsOutAdministrators
    case nameTaken(DisplayName, by: PeerID)
    case unknownToken(String)
    case tooManyMembers
    case tooManyRecords

    /// An administrator who has shown the fleet's key gave this reason.
    case refused(PeerError.Name, by: PeerLabel)
    /// The machines in reach belong to other fleets than the token's.
    case onlyOtherFleets(seen: PeerLabel)
    case noAdministratorInReach
    case tokenFileMissing

    case records(ValueFailure)
    case recordsNotStored
    case keyFile(SystemError)
}

import Fleet
import Linux
import Model
import Values

extension FleetFailure: Explainable {
    private static let newToken = "make another with `sudo peerctl fleet token` on an administrator's machine"

    var explained: PeerError { PeerError(wording.name, wording.advice.sentence) }

    var wording: (name: PeerError.Name, advice: Advice) {
        func say(_ name: PeerError.Name, _ cause: String, _ fix: String? = nil) -> (PeerError.Name, Advice) {
            (name, Advice(cause: cause, fix: fix))
        }
        let leave = "run `sudo peerctl fleet leave` first"
        return switch self {
        case .noFleet: say(.noFleet, "this machine is in no fleet", "see `peerctl help fleet`")
        case .alreadyInFleet(let name):
            say(.declined, "this machine is in the fleet \(name.quoted) already", leave)
        case .otherFleet(let ours):
            say(.wrongFleet, "that is for another fleet, and this machine is in \(ours.quoted)", leave)
        case .noSigningKey:
            say(
                .noSigningKey, "this machine does not have the fleet's signing key",
                "run that on an administrator's machine, or use `sudo peerctl fleet import`")
        case .holdsSigningKey:
            say(
                .declined, "leaving would delete this machine's copy of the signing key",
                "save it with `sudo peerctl fleet export`, and then give --discard-key")
        case .hasTokenFile(let file):
            say(
                .declined, "this machine would join again by \(file)",
                "take that away and restart peerd first")
        case .busy: say(.busy, "another change of the fleet is under way", "try again")
        case .notMember(let label): say(.peerNotFound, "\(label) is not a member", "see `peerctl fleet list`")
        case .alreadyMember(let label):
            say(.declined, "\(label) is a member already", "use `sudo peerctl fleet role`")
        case .removed(let label):
            say(
                .removed, "\(label) has been removed from the fleet for good",
                "it needs `sudo peerctl reset-identity`, and a new token")
        case .ownRemoval:
            say(.declined, "a machine cannot remove itself", "do it from another administrator's")
        case .lastAdministrator:
            say(.declined, "that would leave no member with the role admin", "give it to another first")
        case .shutsOutAdministrators:
            say(
                .declined, "those rules would shut out the administrators, so the old ones stay",
                "add the line Allow=role:admin all *")
        case .nameTaken(let name, let id):
            say(.declined, "the member \(id.short) has the name \(name.text.quoted)", "choose another")
        case .unknownToken(let id):
            say(
                .notFound, id.count > 16 ? "that is not a token's ID" : "no token has the ID \(id.quoted)",
                "see `sudo peerctl fleet token --list`")
        case .tooManyMembers, .refused(.fleetFull, _):
            say(
                .fleetFull,
                "the fleet has as many members as it may, which is \(FleetDirectory.maxMembers), or as many records",
                "remove some, or make a new fleet")
        case .tooManyRecords: say(.fleetFull, "the fleet has as many records as it may", "make a new one")
        case .refused(.tokenUsedUp, _): say(.tokenUsedUp, "the token is used up", Self.newToken)
        case .refused(.tokenExpired, _): say(.tokenExpired, "the token has expired", Self.newToken)
        case .refused(.tokenWithdrawn, _):
            say(
                .tokenWithdrawn,
                "the token has been withdrawn, by itself or with the removal of a machine that used it",
                Self.newToken)
        case .refused(.tokenUnknown, let label):
            say(
                .tokenUnknown, "\(label) has the fleet's key, but cannot vouch for the token",
                "switch on the administrator's machine that made it, or " + Self.newToken)
        case .refused(.removed, _):
            say(
                .removed, "this machine has been removed from the fleet for good",
                "run `sudo peerctl reset-identity`, and join with a new token")
        case .refused(.notTrusted, let label):
            say(
                .notTrusted, "\(label) has not added this machine's key",
                "run `sudo peerctl fleet add` there, or join with a token")
        case .refused(let reason, let label):
            say(
                reason == .storageFailed || reason == .busy ? reason : .protocolError,
                "\(label) did not enrol this machine (\(reason.text))", "see its log")
        case .onlyOtherFleets(let label):
            say(
                .wrongFleet,
                "the token is for another fleet than that of \(label), and no machine of its own is in reach",
                "check the token, and that its administrator's machine is on")
        case .noAdministratorInReach:
            say(
                .timeout, "no machine with the fleet's signing key is in reach",
                "switch one on, or name it with Peer= if it is on another network")
        case .tokenFileMissing:
            say(
                .notFound, "that file does not exist",
                "put a token there and reload, or take JoinTokenFile= out")
        case .records(let failure): say(failure.explained.name, failure.explained.message)
        case .recordsNotStored:
            say(.storageFailed, "the fleet's records could not be stored", "see `peerctl doctor`")
        case .keyFile(let error):
            say(.storageFailed, "the signing key's file failed: \(error)", "check the disk")
        }
    }
}

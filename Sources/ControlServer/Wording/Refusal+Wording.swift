import Mesh
import Model

extension Refusal {
    /// `name` is what a call fails with.
    func wording(for label: String) -> (name: PeerError.Name, advice: Advice) {
        switch self {
        case .ours(let reason, let admit)
        where [.notTrusted, .meshKeyRequired, .invitationRequired].contains(reason):
            let fix =
                "use `peerctl trust`, `pair` or `invite`"
                + (reason == .meshKeyRequired ? ", or give it the mesh key" : "")
            return (
                .notTrusted,
                Advice(
                    cause: "\(label) is not trusted, and this daemon has Admit=\(admit.rawValue)", fix: fix)
            )
        case .ours(let reason, _), .theirs(let reason): return Self.wording(of: reason, by: label)
        case .notMember:
            return (.notTrusted, Advice(cause: "\(label) is not a member of the fleet", fix: Advice.enrol))
        case .blocked:
            return (.declined, Advice(cause: "\(label) is blocked here", fix: "see `peerctl unblock`"))
        case .removed: return (.notTrusted, Advice(cause: "\(label) has been removed from the fleet"))
        case .enrolling:
            return (.peerUnreachable, Advice(cause: "\(label) is busy with an enrolment", fix: "try again"))
        case .tooManyGuests(let limit):
            return (.busy, Advice(cause: "this daemon has \(limit) guests already", fix: "trust that peer"))
        case .identityWasReset:
            return (
                .peerUnreachable,
                Advice(cause: "this daemon's identity was reset meanwhile", fix: "try again")
            )
        case .ownKey: return (.duplicateIdentity, Advice(cause: "that is this daemon, or a copy of it"))
        }
    }

    func explained(for label: String) -> PeerError {
        let (name, advice) = wording(for: label)
        return PeerError(name, advice.sentence)
    }

    private static func wording(of reason: PeerError.Name, by label: String) -> (PeerError.Name, Advice) {
        func advice(_ cause: String, _ fix: String? = nil) -> Advice {
            Advice(cause: "\(label) \(cause)", fix: fix)
        }
        return switch reason {
        case .notTrusted:
            (.notTrusted, advice("has turned this peer away as one that it does not trust", Advice.trustUs))
        case .meshKeyRequired:
            (
                .notTrusted,
                advice(
                    "lets in only holders of its mesh key",
                    "install that here, as the credential peerd.mesh-key or with MeshKeyFile=, or \(Advice.trustUs)"
                )
            )
        case .wrongMeshKey:
            (.notTrusted, advice("holds a different mesh key", "give both machines the same key file"))
        case .removed:
            (
                .notTrusted,
                advice(
                    "says that this machine has been removed from the fleet",
                    "to come back, run `sudo peerctl reset-identity`, and join with a new token")
            )
        case .wrongFleet:
            (.notTrusted, advice("is in another fleet", "join the same one, with a token"))
        case .invitationRequired:
            (.declined, advice("lets in only those it is asked about", "use `peerctl invite`"))
        case .declined: (.declined, advice("declined the invitation"))
        case .disconnected: (.declined, Advice(cause: "a user has disconnected this peer and \(label)"))
        case .duplicateIdentity:
            (
                reason,
                advice(
                    "is connected to another machine with our identity", "run `sudo peerctl reset-identity`")
            )
        case .incompatibleVersion:
            (reason, advice("has no protocol version in common with us", "upgrade the older of the two"))
        case .wrongService: (.declined, advice("is in another mesh", "give both machines the same Service="))
        default: (.peerUnreachable, advice("closed the link (\(reason.text))"))
        }
    }
}

extension AddressProblem {
    var advice: Advice {
        switch self {
        case .link(let failure): Advice(failure)
        case .unresolved(let error):
            Advice(
                cause: "the name does not resolve (\(error))",
                fix: "check its spelling, and this machine's DNS")
        case .noInterface(let isFiltered):
            Advice(
                cause:
                    "no interface that is up\(isFiltered ? " and that Interface= allows" : "") leads there",
                fix: "check the interface that the address names (see `ip address`)")
        case .refused(let refusal, let label): refusal.wording(for: label?.description ?? "it").advice
        }
    }
}

extension AddressConnection.Failure {
    func explained(at address: PeerAddress) -> PeerError {
        switch self {
        case .ownAddress: .invalid("\(address) is this daemon, or a copy of it")
        case .unreached(let failure): failure.explained
        case .address(.link(.refused(let reason))):
            Refusal.theirs(reason).explained(for: "the peer at \(address)")
        case .address(.link(.wrongKey(let id))):
            PeerError(
                .peerKeyChanged, "another peer (\(id)) answers at the ticket's address; make a new ticket")
        case .address(let problem):
            if case .link(.excluded) = problem {
                PeerError(.peerUnreachable, "cannot reach \(address): \(problem.advice.cause)")
            } else {
                PeerError(.peerUnreachable, "cannot reach \(address): \(problem.advice.sentence)")
            }
        }
    }
}

import Mesh
import Model

extension ReachFailure: Explainable {
    var explained: PeerError {
        switch self {
        case .unknownName(let name, let hint):
            return PeerError(
                .peerNotFound,
                "no peer is named \(name.quoted)" + (hint.isEmpty ? "; see `peerctl list`" : hint))
        case .unknownID(let id): return PeerError(.peerNotFound, "no peer with the ID \(id) has been seen")
        case .ownID(let id): return PeerError(.peerNotFound, "\(id) is this daemon's own ID")
        case .ambiguous(let query, let ids):
            let list = ids.prefix(8).map(\.description).joined(separator: ", ")
            return PeerError(
                .peerAmbiguous, "\(query.quoted) fits \(ids.count) peers; use one of their IDs: \(list)")
        case .keyChanged(let name, let now, let before):
            return PeerError(
                .peerKeyChanged,
                "the peer now called \(name.quoted) (\(now)) is not the one that had the name (\(before)); "
                    + "if it has been replaced, run `sudo peerctl forget \(before.short)`")
        case .timedOutFinding(let failure): return PeerError(.timeout, "timed out: \(failure.explained)")
        case .refused(let refusal, let label): return refusal.explained(for: label.description)
        case .unreachable(let label, let obstacle):
            return PeerError(.peerUnreachable, "cannot reach \(label): \(obstacle.text(for: label))")
        case .timedOut(let label, let obstacle, let wasInviting):
            var name: PeerError.Name = wasInviting ? .peerUnreachable : .timeout
            if case .awaitingAnswer = obstacle { name = .timeout }
            return PeerError(name, "timed out connecting to \(label): \(obstacle.text(for: label))")
        case .guest(let label):
            return PeerError(.notTrusted, "\(label) is a guest, and only trusted peers were asked for")
        case .nobody(let group, let isTrustedOnly):
            let place =
                group.map { "in the group \($0.text.quoted); see `peerctl list`" }
                ?? "connected; see `peerctl doctor`"
            return PeerError(.peerNotFound, "no \(isTrustedOnly ? "trusted peer" : "peer") is \(place)")
        case .nobodyHasRole(let role, let isInFleet):
            return PeerError(
                .peerNotFound,
                "no other member has the role \(role.text.quoted)"
                    + (isInFleet
                        ? "; see `peerctl fleet list`"
                        : ", since this machine is in no fleet; see `peerctl help fleet`"))
        case .allAbsent:
            return PeerError(.timeout, "timed out: no recipient is connected; see `peerctl list --all`")
        case .leavingOut(let labels, let failure):
            let error = failure.explained
            guard let first = labels.first else { return error }
            let others = labels.count > 1 ? " (and so for \(labels.count - 1) more)" : ""
            return PeerError(error.name, "\(error.message). \(PeerError.leftOut(first).message)\(others)")
        }
    }
}

extension Miss: Explainable {
    var explained: PeerError { failure.explained }
}

extension Obstacle {
    func text(for label: PeerLabel) -> String {
        switch self {
        case .awaitingAnswer: "nobody there has answered the invitation (`peerctl pending` shows it)"
        case .refused(let reason): Refusal.theirs(reason).explained(for: label.description).message
        case .dialFailed(let address, let cause): "\(address): \(cause)"
        case .noAddress: "no address is known for it"
        case .notConnected: "it is not connected"
        }
    }
}

extension PeerError {
    static func leftOut(_ label: PeerLabel) -> PeerError {
        PeerError(
            .notTrusted,
            "\(label) was left out, because it has not shown the current mesh key; give it the key, "
                + "or run `sudo peerctl forget \(label.id.short)` if it has gone for good")
    }
}

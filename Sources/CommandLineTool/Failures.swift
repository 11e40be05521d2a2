import ControlClient
import ControlProtocol
import Model

extension PeerError.Name {
    /// The command that the user gave after `--` has failed.
    static let commandFailed: Self = "command_failed"
}

extension CallFailure {
    init(describing error: any Error) {
        switch error {
        case let failure as CallFailure: self = failure
        case let error as PeerError: self.init(error)
        default: self.init(PeerError(.systemError, "\(error)"))
        }
    }

    /// For a send that `--queue` would have kept.
    var suggestingQueue: CallFailure {
        guard error.name == .timeout, outcomes.contains(where: { $0.status == .notSent && $0.peer != nil })
        else { return self }
        return CallFailure(
            PeerError(error.name, error.message + "; --queue would keep it until the peer is back"),
            details: details)
    }
}

/// Ends a command whose output has already said what is wrong.
struct AlreadyReported: Error {
    let status: ExitStatus
}

/// Ends a command with the exit status of one that it ran, here or on a peer.
struct RemoteExit: Error {
    let status: Int
}

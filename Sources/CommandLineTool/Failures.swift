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
}

/// Ends a command whose output has already said what is wrong.
struct AlreadyReported: Error {
    let status: ExitStatus
}

/// Ends a command with the exit status of one that ran on a peer.
struct RemoteExit: Error {
    let status: Int
}

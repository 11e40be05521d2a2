import ControlProtocol
import Model

/// The exit statuses of answers that a responder gives by itself, after sysexits.h and the shell.
package enum ResponderStatus: UInt8, Sendable {
    case failed = 1
    case busy = 75
    case tooLarge = 125
    case cannotRun = 126
    case notFound = 127
}

/// What a responder does when the daemon refuses its reply.
package enum ReplyFallback: Equatable, Sendable {
    /// The asker has given up.
    case drop
    /// An older daemon knows no error output, and the answer matters more.
    case resendWithoutErrorOutput
    /// Tell the asker of the refusal instead.
    case report(ResponderStatus)

    package init(after refusal: PeerError.Name, hasErrorOutput: Bool) {
        switch refusal {
        case .notFound: self = .drop
        case .invalidParams where hasErrorOutput: self = .resendWithoutErrorOutput
        default: self = .report(refusal == .tooLarge ? .tooLarge : .busy)
        }
    }
}

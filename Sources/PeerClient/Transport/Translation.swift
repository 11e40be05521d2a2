internal import ControlClient
internal import ControlProtocol
internal import Linux
internal import Model

extension PeerError {
    static let taskCancelled = PeerError(CallFailure.taskCancelled)

    init(_ problem: Model.PeerError) {
        self.init(code: Code(rawValue: problem.name.text), message: problem.message)
    }

    init(_ failure: CallFailure) {
        self.init(failure.error)
        outcomes = failure.outcomes.map(PeerOutcome.init)
    }

    init(describing error: any Error) {
        switch error {
        case let error as PeerError: self = error
        case let failure as CallFailure: self.init(failure)
        case let problem as Model.PeerError: self.init(problem)
        default: self.init(code: .systemError, message: "\(error)")
        }
    }
}

extension CallFailure {
    static let taskCancelled = CallFailure(.init("task_cancelled", "the task was cancelled"))
    static let closed = CallFailure(.init("closed", "it has been closed"))
}

/// Gives the errors of the layers below their public form.
func translating<Value>(_ body: () throws -> Value) throws(PeerError) -> Value {
    do { return try body() } catch { throw PeerError(describing: error) }
}

extension FilePath {
    /// Unchecked, an empty path would be the working directory, and one with a NUL would end there.
    init(checking path: String, failingWith code: PeerError.Code) throws(PeerError) {
        guard !path.isEmpty, !path.utf8.contains(0) else {
            throw PeerError(code: code, message: "\(path.quoted) is not a path")
        }
        self.init(Array(path.utf8))
    }
}

extension Duration {
    /// Any duration may be given. One that is out of range stays so, for the daemon to refuse.
    var parameter: Duration { min(max(self, .seconds(-1)), Limits.longestDuration * 2) }

    /// To the daemon, no time at all would mean its default.
    var timeoutParameter: Duration { max(self, .milliseconds(1)).parameter }
}

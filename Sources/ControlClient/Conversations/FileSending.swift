import ControlProtocol
import Model

/// One path's `file.send`, from its first attempt to its outcome. The caller makes that first attempt.
package struct FileSending: Sendable {
    package enum Event: Sendable {
        /// The pump has given the daemon all of the source.
        case sourceEnded
        case sourceFailed(PeerError)
        case replied(Result<JSONObject, CallFailure>)
    }

    package enum Action: Equatable, Sendable {
        /// Start the source again. The ID lets the daemon find out whether the last attempt arrived.
        case retry(of: String?)
        /// Call `file.end`, and ignore its reply: that to `file.send` tells the outcome.
        case confirmEnd
        /// Close the source's socket. The daemon fails the send when the bytes fall short of their size.
        case cutShort
        /// Close the connection, which calls the send off.
        case closeConnection(PeerError)
        case succeed(JSONObject)
        case fail(PeerError, details: JSONObject)
    }

    private enum State {
        case sending(attempt: Int)
        /// The source has failed. That says more than the daemon can, which sees only that the bytes stop.
        case stopped(PeerError)
        case over
    }

    private static let maxAttempts = 4

    private let isFolder: Bool
    private let hasSize: Bool
    private let sharesConnection: Bool
    private var state = State.sending(attempt: 1)

    package init(isFolder: Bool, hasSize: Bool, sharesConnection: Bool) {
        self.isFolder = isFolder
        self.hasSize = hasSize
        self.sharesConnection = sharesConnection
    }

    package mutating func handle(_ event: Event) -> Action? {
        switch (state, event) {
        case (.sending, .sourceEnded): return hasSize ? nil : .confirmEnd
        case (.sending, .sourceFailed(let cause)):
            state = .stopped(cause)
            return hasSize && sharesConnection ? .cutShort : .closeConnection(cause)
        case (.sending(let attempt), .replied(.failure(let failure))):
            // The daemon rereads a file itself, but not a folder's archive. Of several recipients, some
            // may have it already.
            guard failure.error.name == .interrupted, isFolder, failure.outcomes.count <= 1,
                attempt < Self.maxAttempts
            else { return end(.fail(failure.error, details: failure.details)) }
            state = .sending(attempt: attempt + 1)
            return .retry(of: try? FileSendReply(fields: failure.details).id)
        case (.stopped(let cause), .replied(.failure(let failure))):
            return end(.fail(cause, details: failure.details))
        case (.over, _), (.stopped, .sourceEnded), (.stopped, .sourceFailed): return nil
        case (_, .replied(.success(let result))): return end(.succeed(result))
        }
    }

    private mutating func end(_ action: Action) -> Action {
        state = .over
        return action
    }
}

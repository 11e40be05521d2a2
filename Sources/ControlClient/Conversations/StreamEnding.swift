import ControlProtocol
import Model

/// Works out with the daemon how a stream ends, so that a break never passes for a clean end.
///
/// A break also closes the stream's socket, but its event comes ahead of the reply to any later call.
/// So after an end of file or an error on the socket, a round trip shows whether the stream broke.
package struct StreamEnding: Sendable {
    /// The calls that it asks for.
    package enum Step: Equatable, Sendable {
        case end(hasFailed: Bool)
        case confirmEndOfFile, findCause, wait, abort

        package func call(stream id: String) -> Call {
            switch self {
            case .end(let hasFailed):
                Call(Methods.streamEnd) {
                    $0.id = id
                    $0.hasFailed = hasFailed
                }
            case .confirmEndOfFile, .findCause: .roundTrip
            case .wait: Call(Methods.streamWait) { $0.id = id }
            case .abort: Call(Methods.streamAbort) { $0.id = id }
            }
        }
    }

    package enum Event: Sendable {
        /// All our bytes are in the socket. If we have failed, the stream breaks once the peer has them.
        case sentAll(hasFailed: Bool)
        /// The socket has been read to its end. It may be repeated if the call that it led to was cancelled.
        case reachedEndOfFile
        /// The program has dealt with the peer's bytes and their end. It may be repeated in the same way.
        case consumedAll
        /// The error is reported only if the daemon knows no better cause.
        case socketFailed(PeerError)
        case failedLocally(PeerError)
        /// The daemon has reported a break, or has gone. If drained, the socket holds all that the peer sent.
        case broke(PeerError, isDrained: Bool)
        case answered(Step)
        case refused(Step, PeerError)
    }

    package enum Action: Equatable, Sendable {
        case shutDownWriting
        case call(Step)
        /// The peer's bytes have ended cleanly.
        case passOnEnd
        /// Stop sending, and pass on what the socket still holds.
        case drain
        case finish
        case fail(PeerError)
    }

    private enum Sending { case open, ended, failed }
    private enum Receiving { case open, confirming, ended, consumed }

    private enum State {
        case flowing(Sending, Receiving)
        case findingCause(fallback: PeerError)
        case draining(cause: PeerError)
        case finished
        case broken
    }

    private var state = State.flowing(.open, .open)

    package init() {}

    /// Whether the socket is worth using. It is not while the daemon is asked why it failed.
    package var usesSocket: Bool {
        switch state {
        case .flowing, .draining: true
        case .findingCause, .finished, .broken: false
        }
    }

    package var awaitsEndOfFile: Bool {
        switch state {
        case .flowing(_, .open), .draining: true
        default: false
        }
    }

    package mutating func handle(_ event: Event) -> [Action] {
        switch (state, event) {
        case (.finished, _), (.broken, _): []

        case (.flowing(.open, let receiving), .sentAll(let hasFailed)):
            enter(
                .flowing(hasFailed ? .failed : .ended, receiving),
                [.shutDownWriting, .call(.end(hasFailed: hasFailed))]
                    + (receiving == .consumed && !hasFailed ? [.call(.wait)] : []))
        case (.flowing(let sending, .open), .reachedEndOfFile),
            (.flowing(let sending, .confirming), .reachedEndOfFile):
            enter(.flowing(sending, .confirming), [.call(.confirmEndOfFile)])
        case (.flowing(let sending, .confirming), .answered(.confirmEndOfFile)):
            enter(.flowing(sending, .ended), [.passOnEnd])
        case (.flowing(let sending, .ended), .consumedAll), (.flowing(let sending, .consumed), .consumedAll):
            enter(.flowing(sending, .consumed), sending == .ended ? [.call(.wait)] : [])
        case (.flowing, .answered(.wait)): enter(.finished, [.finish])
        case (.flowing, .socketFailed(let error)): enter(.findingCause(fallback: error), [.call(.findCause)])

        case (.findingCause, .socketFailed), (.findingCause, .reachedEndOfFile), (.findingCause, .sentAll),
            (.findingCause, .consumedAll):
            [.call(.findCause)]

        // The peer's failure came first, so it is the one to report.
        case (.draining(let cause), .reachedEndOfFile), (.draining(let cause), .socketFailed),
            (.draining(let cause), .failedLocally), (.draining, .broke(let cause, _)),
            (_, .broke(let cause, isDrained: false)):
            enter(.broken, [.fail(cause)])
        case (_, .broke(let cause, isDrained: true)): enter(.draining(cause: cause), [.drain])

        case (.flowing, .refused(_, let cause)), (_, .failedLocally(let cause)),
            (.findingCause(let cause), .answered(.findCause)),
            (.findingCause, .refused(.findCause, let cause)):
            enter(.broken, [.call(.abort), .fail(cause)])
        default: []
        }
    }

    private mutating func enter(_ next: State, _ actions: [Action]) -> [Action] {
        state = next
        return actions
    }
}

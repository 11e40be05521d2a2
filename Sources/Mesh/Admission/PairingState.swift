import Model
import Security
import Session

package enum PairingFailure: Error, Equatable {
    // Ours.
    case alreadyUnderWay
    case tooManyAttempts(perMinute: Int)
    case timedOut
    case declined
    case cancelled

    // The peer's, or the network's.
    case peerGaveUp
    case peerLeft
    case peerRestarted
    case commitmentBroken
    case linkChanged
}

/// One side of a pairing. Each side commits to a nonce and then reveals it, and both users compare a code
/// that is made from the two nonces and the link.
enum PairingState {
    /// The link that an exchange is bound to.
    struct Link {
        let id: LinkID
        let binding: LinkBinding
        let isOutgoing: Bool
        let peerRun: Nonce
    }

    enum Event {
        case linkReady(Link, nonce: [UInt8])
        case linkActivated(peerRun: Nonce?)
        case sessionEnded
        case received(PairingStep, on: LinkID)
        case userConfirmed
        case aborted(PairingFailure)
    }

    enum Action: Equatable {
        case send(PairingStep)
        case showCode(String)
        /// Give `linkReady` once the new link has had time to show that it stays.
        case awaitStableLink
        case finish(PairingFailure?)
    }

    case awaitingLink
    case committed(Link, nonce: [UInt8])
    case revealed(Link, nonce: [UInt8], theirCommitment: [UInt8])
    case comparing(peerRun: Nonce, isConfirmedHere: Bool, isConfirmedThere: Bool)
    case finished

    mutating func handle(_ event: Event) -> [Action] {
        switch (self, event) {
        case (.finished, _): return []
        case (_, .aborted(let failure)): return finish(failure)

        case (.awaitingLink, .linkReady(let link, let nonce)):
            self = .committed(link, nonce: nonce)
            return [.send(.commit(link.binding.commitment(to: nonce, byDialler: link.isOutgoing)))]
        case (.committed(let link, let nonce), .received(.commit(let theirs), let id)) where id == link.id:
            self = .revealed(link, nonce: nonce, theirCommitment: theirs)
            return [.send(.reveal(nonce))]
        case (.awaitingLink, .linkActivated), (.committed, .linkActivated):
            self = .awaitingLink
            return [.awaitStableLink]
        case (.awaitingLink, _), (.committed, _): return []

        case (_, .sessionEnded): return finish(.peerLeft)
        case (_, .received(.commit, _)), (_, .received(.cancel, _)): return finish(.peerGaveUp)

        case (.revealed(let link, let ours, let commitment), .received(.reveal(let theirs), let id))
        where id == link.id:
            guard link.binding.commitment(to: theirs, byDialler: !link.isOutgoing) == commitment else {
                return finish(.commitmentBroken)
            }
            self = .comparing(peerRun: link.peerRun, isConfirmedHere: false, isConfirmedThere: false)
            let (dialler, listener) = link.isOutgoing ? (ours, theirs) : (theirs, ours)
            return [.showCode(link.binding.pairingCode(diallerNonce: dialler, listenerNonce: listener))]
        // Whoever has our nonce knows the code that we would show, and could drop the link to draw another.
        case (.revealed, .linkActivated): return finish(.linkChanged)

        // A code vouches for the key, so it holds on any later link.
        case (.comparing(let run, let isConfirmedHere, _), .linkActivated(let newRun)):
            guard newRun == run else { return finish(.peerRestarted) }
            return isConfirmedHere ? [.send(.confirm)] : []
        case (.comparing(let run, _, let isConfirmedThere), .userConfirmed):
            self = .comparing(peerRun: run, isConfirmedHere: true, isConfirmedThere: isConfirmedThere)
            return [.send(.confirm)] + (isConfirmedThere ? finish(nil) : [])
        case (.comparing(let run, let isConfirmedHere, _), .received(.confirm, _)):
            self = .comparing(peerRun: run, isConfirmedHere: isConfirmedHere, isConfirmedThere: true)
            return isConfirmedHere ? finish(nil) : []
        case (.revealed, _), (.comparing, _): return []
        }
    }

    private mutating func finish(_ failure: PairingFailure?) -> [Action] {
        self = .finished
        return (failure == nil ? [] : [.send(.cancel)]) + [.finish(failure)]
    }
}

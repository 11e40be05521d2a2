import Model
import Runtime
import Session

/// Runs pairings, each of which is a `PairingState`.
package final class Pairing: Service {
    package final class Attempt {
        package let peer: Peer
        package var onCode: ((String) -> Void)?
        /// Called once, with nil if both users have confirmed.
        package var onEnd: ((PairingFailure?) -> Void)?
        package fileprivate(set) var hasCode = false

        fileprivate var state = PairingState.awaitingLink
        fileprivate var demand: Demand?
        fileprivate var timers: (deadline: Timer?, stableLink: Timer?)

        fileprivate init(peer: Peer) { self.peer = peer }
    }

    /// Each attempt gives someone in the middle one guess in a million.
    private static let attemptsPerMinute = 5
    /// Two sides that dial at once make two links, and the second replaces the first. A new link is given
    /// this long to show that it stays, since a change during the exchange ends the attempt.
    private static let stableLinkTime = Duration.milliseconds(250)

    /// Called when a peer's user has started pairing and ours has not.
    package var onRequest: ((Peer) -> Void)?

    private let loop: any EventLoop
    private var attempts: [PeerID: Attempt] = [:]
    /// Commitments that no attempt of ours has answered.
    private var commitments: [PeerID: (link: LinkID, value: [UInt8])] = [:]
    private var recentStarts: [Instant] = []

    init(loop: any EventLoop) { self.loop = loop }

    /// The attempt calls nothing back before this has returned.
    package func start(with peer: Peer, until deadline: Instant) throws(PairingFailure) -> Attempt {
        guard attempts[peer.id] == nil else { throw .alreadyUnderWay }
        recentStarts.removeAll { loop.now - $0 >= .seconds(60) }
        guard recentStarts.count < Self.attemptsPerMinute else {
            throw .tooManyAttempts(perMinute: Self.attemptsPerMinute)
        }
        recentStarts.append(loop.now)
        let attempt = Attempt(peer: peer)
        attempts[peer.id] = attempt
        attempt.demand = Demand(peer, for: .pair)
        attempt.timers.deadline = Timer(on: loop) { [weak self] in self?.abort(attempt, .timedOut) }
        attempt.timers.deadline?.fire(at: deadline)
        begin(attempt)
        return attempt
    }

    package func confirm(_ attempt: Attempt) { handle(.userConfirmed, in: attempt) }

    package func abort(_ attempt: Attempt, _ failure: PairingFailure) {
        handle(.aborted(failure), in: attempt)
    }

    package func handle(_ event: PeerEvent, of peer: Peer) {
        switch event {
        case .linkActivated: handle(.linkActivated(peerRun: peer.run), in: attempts[peer.id])
        case .sessionEnded:
            commitments[peer.id] = nil
            handle(.sessionEnded, in: attempts[peer.id])
        case .pairing(let step): receive(step, from: peer)
        default: break
        }
    }

    private func receive(_ step: PairingStep, from peer: Peer) {
        guard let link = peer.activeLink?.link.id else { return }
        if case .cancel = step { commitments[peer.id] = nil }
        if case .commit(let value) = step, commitments.updateValue((link, value), forKey: peer.id) == nil,
            attempts[peer.id] == nil, peer.readyAt <= loop.now
        {
            peer.spend(Quota.attentionCost)
            onRequest?(peer)
        }
        handle(.received(step, on: link), in: attempts[peer.id])
    }

    private func begin(_ attempt: Attempt) {
        guard let active = attempt.peer.activeLink, let binding = active.link.binding else { return }
        let link = PairingState.Link(
            id: active.link.id, binding: binding, isOutgoing: active.link.isOutgoing,
            peerRun: active.hello.run)
        var nonce: [UInt8] = []
        while nonce.count < 32 { nonce.append(bigEndian: loop.randomBits()) }
        handle(.linkReady(link, nonce: nonce), in: attempt)
        if let theirs = commitments[attempt.peer.id] {
            handle(.received(.commit(theirs.value), on: theirs.link), in: attempt)
        }
    }

    private func handle(_ event: PairingState.Event, in attempt: Attempt?) {
        guard let attempt else { return }
        for action in attempt.state.handle(event) {
            switch action {
            case .send(let step):
                if case .reveal = step { commitments[attempt.peer.id] = nil }
                attempt.peer.send(.pairing(step))
            case .showCode(let code):
                attempt.hasCode = true
                attempt.onCode?(code)
            case .awaitStableLink:
                attempt.timers.stableLink = Timer(on: loop) { [weak self] in self?.begin(attempt) }
                attempt.timers.stableLink?.fire(after: Self.stableLinkTime)
            case .finish(let failure):
                attempts[attempt.peer.id] = nil
                attempt.onEnd.take()?(failure)
                attempt.onCode = nil
                attempt.demand = nil
                attempt.timers = (nil, nil)
            }
        }
    }
}

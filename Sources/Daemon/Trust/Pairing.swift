import Model
import Security
import Session
import Systemd

/// Pairs with peers by six digits that both users compare.
final class Pairing {
    /// Each attempt gives someone in the middle one guess in a million.
    private static let attemptsPerMinute = 5
    /// Two sides that dial at once make two links, and the second replaces the first. A new link is given this
    /// long to show that it stays, since a change during the exchange ends the attempt.
    private static let settling = Duration.milliseconds(250)

    final class Attempt {
        let peer: Peer
        var onCode: ((String) -> Void)?
        /// Called once, with nil if both users have confirmed.
        var onEnd: ((PeerError?) -> Void)?
        fileprivate(set) var code: String?

        /// The run of the peer that was shown the code.
        fileprivate var run: Nonce?
        fileprivate var demand: Demand?
        fileprivate var delay: Timer?
        fileprivate var nonce: [UInt8] = []
        /// Where our commitment went.
        fileprivate var link: Link?
        /// The other side's commitment, once we have revealed our nonce against it.
        fileprivate var answered: [UInt8]?
        fileprivate var isConfirmedHere = false
        fileprivate var isConfirmedThere = false

        fileprivate init(peer: Peer) { self.peer = peer }
    }

    private let node: Node
    private var attempts: [PeerID: Attempt] = [:]
    /// Commitments of peers whose users began first.
    private var commitments: [PeerID: (link: LinkID, value: [UInt8])] = [:]
    private var recent: [Instant] = []

    init(node: Node, roster: Roster) {
        self.node = node
        roster.linkObservers.append { [unowned self] in attempts[$0.id].map(linkChanged) }
        roster.changeObservers.append { [unowned self] peer in
            guard !peer.hasSession else { return }
            commitments[peer.id] = nil
            guard let attempt = attempts[peer.id], attempt.answered != nil else { return }
            end(attempt, PeerError(.declined, "\(peer.label) left before the pairing was confirmed"))
        }
    }

    /// Set the attempt's handlers, then call `begin`.
    func prepare(with peer: Peer) throws(PeerError) -> Attempt {
        guard attempts[peer.id] == nil else {
            throw PeerError(.busy, "a pairing with \(peer.label) is under way already")
        }
        try countAttempt()
        let attempt = Attempt(peer: peer)
        attempt.demand = Demand(peer, for: .pair)
        attempts[peer.id] = attempt
        return attempt
    }

    func begin(_ attempt: Attempt) {
        guard let link = attempt.peer.driver.activeLink?.link, let binding = link.binding else { return }
        attempt.link = link
        attempt.nonce = (0..<32).map { _ in .random(in: 0...255) }
        send(.commit(binding.commitment(to: attempt.nonce, byDialler: link.isOutgoing)), for: attempt)
        revealIfDue(attempt)
    }

    func confirm(_ attempt: Attempt) {
        attempt.isConfirmedHere = true
        send(.confirm, for: attempt)
        if attempt.isConfirmedThere { end(attempt, nil) }
    }

    func end(_ attempt: Attempt, _ error: PeerError?) {
        guard attempts[attempt.peer.id] === attempt else { return }
        attempts[attempt.peer.id] = nil
        if error != nil { send(.cancel, for: attempt) }
        attempt.onEnd.take()?(error)
        (attempt.onCode, attempt.demand, attempt.delay) = (nil, nil, nil)
    }

    func receive(_ step: PairingStep, from peer: Peer) {
        guard let link = peer.driver.activeLink?.link else { return }
        let attempt = attempts[peer.id]
        let gaveUp = PeerError(.declined, "the pairing was declined or given up on \(peer.label)")
        switch step {
        case .commit(let value):
            let isNews = commitments.updateValue((link.id, value), forKey: peer.id) == nil
            if let attempt {
                if attempt.answered == nil { revealIfDue(attempt) } else { end(attempt, gaveUp) }
            } else if isNews, peer.readyAt <= node.now {
                // As dear as the largest message, since it asks for a user's attention.
                peer.spend(Limits.guestMessageBytes)
                peer.log(
                    .info, "\(peer.label) wants to pair; answer with `sudo peerctl pair \(peer.id.short)`")
                node.events.publish(.pairing, about: peer.subject, ["from": peer.id, "name": peer.name])
            }
        case .reveal(let nonce):
            if let attempt, attempt.link === link, attempt.code == nil {
                showCode(attempt, theirNonce: nonce)
            }
        case .confirm:
            guard let attempt, attempt.code != nil else { return }
            attempt.isConfirmedThere = true
            if attempt.isConfirmedHere { end(attempt, nil) }
        case .cancel:
            commitments[peer.id] = nil
            if let attempt, attempt.answered != nil { end(attempt, gaveUp) }
        }
    }

    private func revealIfDue(_ attempt: Attempt) {
        guard let theirs = commitments[attempt.peer.id], theirs.link == attempt.link?.id else { return }
        commitments[attempt.peer.id] = nil
        attempt.answered = theirs.value
        send(.reveal(attempt.nonce), for: attempt)
    }

    private func showCode(_ attempt: Attempt, theirNonce nonce: [UInt8]) {
        guard let commitment = attempt.answered, let link = attempt.link, let binding = link.binding else {
            return
        }
        guard binding.commitment(to: nonce, byDialler: !link.isOutgoing) == commitment else {
            return end(
                attempt,
                PeerError(
                    .declined, "\(attempt.peer.label) broke its commitment; someone may be in the middle"))
        }
        let (dialler, listener) = link.isOutgoing ? (attempt.nonce, nonce) : (nonce, attempt.nonce)
        let code = binding.pairingCode(diallerNonce: dialler, listenerNonce: listener)
        (attempt.code, attempt.run) = (code, attempt.peer.run)
        attempt.onCode?(code)
    }

    /// A code vouches for the key, so it holds on any later link. Before our nonce is revealed, the
    /// exchange starts again. In between it ends: whoever has our nonce knows the code that we would show, and
    /// could drop the link to draw another.
    private func linkChanged(_ attempt: Attempt) {
        guard attempt.code == nil else {
            guard attempt.run == attempt.peer.run else {
                return end(
                    attempt,
                    PeerError(.declined, "\(attempt.peer.label) restarted before the pairing was confirmed"))
            }
            if attempt.isConfirmedHere { send(.confirm, for: attempt) }
            return
        }
        guard attempt.answered == nil else {
            return end(
                attempt,
                PeerError(
                    .declined,
                    "the link to \(attempt.peer.label) changed before there was a code; run `pair` again on both sides"
                ))
        }
        attempt.link = nil
        attempt.delay = Timer(on: node.loop) { [unowned self, weak attempt] in attempt.map(begin) }
        attempt.delay?.fire(after: Self.settling)
    }

    private func countAttempt() throws(PeerError) {
        recent.removeAll { node.now - $0 >= .seconds(60) }
        guard recent.count < Self.attemptsPerMinute else {
            throw PeerError(
                .busy,
                "pairing is limited to \(Self.attemptsPerMinute) attempts a minute; wait, and try again")
        }
        recent.append(node.now)
    }

    private func send(_ step: PairingStep, for attempt: Attempt) {
        attempt.peer.session.announce(.pairing(step))
    }
}

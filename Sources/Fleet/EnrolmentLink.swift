import Links
import Mesh
import Model
import Runtime
import Security
import Session

/// A link that is used for one enrolment and then closed. It carries no session, so a newcomer
/// gets nothing else by it.
final class EnrolmentLink: LinkDelegate {
    private static let lifetime = Duration.seconds(20)

    let link: AuthenticatedLink
    let binding: LinkBinding
    var onStep: ((EnrolmentStep) -> Void)?
    /// Called once, with the other side's reason if it gave one.
    var onEnd: ((PeerError.Name?) -> Void)?

    private let roster: Roster
    private var expiry: Timer?

    init?(_ link: AuthenticatedLink, roster: Roster, loop: any EventLoop) {
        guard let binding = link.link.binding else { return nil }
        self.link = link
        self.binding = binding
        self.roster = roster
        link.link.delegate = self
        if !link.link.isOutgoing { link.link.send(.hello(link.link.ownHello())) }
        roster.peers[link.peer]?.pauseDialling(for: Self.lifetime)
        expiry = Timer(on: loop) { [weak self] in self?.close(.timeout) }
        expiry?.fire(after: Self.lifetime)
    }

    func send(_ step: EnrolmentStep) { link.link.send(.enrolment(step)) }

    func close(_ reason: PeerError.Name) {
        link.link.close(reason: reason)
        end(nil)
    }

    func link(_ link: Link, received frame: Frame) {
        switch frame {
        case .enrolment(let step): onStep?(step)
        case .close(let reason):
            link.close()
            end(reason)
        case .unknown: break
        // The other side has taken the link for a session, as it may if its state changed during the hellos.
        default: close(.cancelled)
        }
    }

    func link(_ link: Link, failed failure: LinkFailure) { end(nil) }

    private func end(_ reason: PeerError.Name?) {
        guard expiry.take() != nil else { return }
        onStep = nil
        // A member is worth dialling at once. Anyone else waits a little, so that a refusal
        // cannot make us spin.
        let peer = roster.peers[link.peer]
        peer?.retryDialling()
        if peer?.subject.member == nil { peer?.pauseDialling(for: .seconds(1)) }
        onEnd.take()?(reason)
    }
}

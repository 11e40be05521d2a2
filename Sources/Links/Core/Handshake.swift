import Model
import Runtime
import Session

/// Takes a new link through TLS as far as the other side's hello. Dropping it before then closes the link.
package final class Handshake: LinkDelegate {
    package typealias Completion = (Result<AuthenticatedLink, LinkFailure>) -> Void

    private static let timeout = Duration.seconds(10)

    /// Called when the carrier has connected.
    package var onConnect: (() -> Void)?
    /// Asked when a dialler's hello is about to go.
    package var chooseIntent = { Intent() }
    /// Called when the other side says that its user is being asked, which may take any time.
    package var onWait: (() -> Void)?
    package private(set) var intent = Intent()
    package private(set) var hasConnected = false
    /// Once it has, the other side may choose this link, so it is too late to drop it.
    package private(set) var hasSentHello = false
    package private(set) var isWaiting = false
    /// Set once TLS has proved it.
    package private(set) var peer: PeerID?
    package let link: Link

    private let expected: PeerID?
    private var completion: Completion?
    private lazy var timer = Timer(on: link.runtime.loop) { [weak self] in self?.fail(.silent) }

    /// With no `expected` key, any will do.
    package init(
        dialling address: LinkAddress, expecting expected: PeerID?, from localPeer: LocalPeer,
        completion: @escaping Completion
    ) throws {
        link = try Link(dialling: address, from: localPeer)
        self.expected = expected
        self.completion = completion
        link.delegate = self
        // Short, so that a path that comes back is found by a fresh SYN and not by one that has backed off.
        let connectTimeout = min(localPeer.runtime.settings.linkTimeout / 3, Self.timeout)
        timer.fire(after: address.kind == .ip ? connectTimeout : Self.timeout)
    }

    /// Our own hello is left to whoever admits the link.
    init(accepted link: Link, completion: @escaping Completion) {
        self.link = link
        expected = nil
        self.completion = completion
        link.delegate = self
        timer.fire(after: Self.timeout)
    }

    deinit { if completion != nil { link.close() } }

    package func linkConnected(_ link: Link) {
        hasConnected = true
        timer.fire(after: Self.timeout)
        onConnect?()
    }

    package func link(_ link: Link, proved peer: PeerID) {
        self.peer = peer
        if case .relay(let path) = link.remote, path.last != peer { return fail(.wrongKey(peer)) }
        guard link.isOutgoing else { return }
        guard expected == nil || expected == peer else { return fail(.wrongKey(peer)) }
        intent = chooseIntent()
        hasSentHello = true
        if let invitation = intent.invitation { link.send(.invitation(invitation)) }
        link.send(.hello(link.ownHello(intent: intent)))
    }

    package func link(_ link: Link, received frame: Frame) {
        guard let peer else { return }
        switch frame {
        case .hello(let hello):
            if let conflict = link.ownHello().conflict(with: hello) {
                return fail(.refused(conflict), telling: conflict)
            }
            if !link.isOutgoing {
                intent = Intent(
                    isByUser: hello.isByUser, isByAddress: hello.isByAddress, isOptional: hello.isOptional,
                    isPermanent: hello.isPermanent, invitation: intent.invitation)
            }
            finish(.success(AuthenticatedLink(link: link, peer: peer, hello: hello, intent: intent)))
        case .close(let reason): fail(.refused(reason))
        case .invitation(let invitation) where !link.isOutgoing: intent.invitation = invitation
        case .waiting where link.isOutgoing && intent.isByUser:
            isWaiting = true
            timer.fire(at: nil)
            onWait?()
        case .unknown: break
        default: fail(.violation(ProtocolViolation("its first frame is no hello")), telling: .protocolError)
        }
    }

    package func link(_ link: Link, failed failure: LinkFailure) { finish(.failure(failure)) }

    private func fail(_ failure: LinkFailure, telling reason: PeerError.Name? = nil) {
        link.close(reason: reason)
        finish(.failure(failure))
    }

    private func finish(_ result: Result<AuthenticatedLink, LinkFailure>) {
        timer.fire(at: nil)
        link.delegate = nil
        completion.take()?(result)
    }
}

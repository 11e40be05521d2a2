import Model
import Session
import Systemd

/// Takes a new link as far as the other side's hello. Dropping it before then closes the link.
final class Greeting: LinkDelegate {
    private static let timeout = Duration.seconds(10)

    /// The carrier has connected.
    var onAnswer: (() -> Void)?
    /// A dialler's hello is about to go.
    var onGreet = { Intent() }
    private(set) var intent = Intent()
    private(set) var isAnswered = false
    /// Once it has, the other side may choose this link, so it is too late to drop it.
    private(set) var hasGreeted = false
    /// The other side's user is being asked, which may take any time.
    private(set) var isWaiting = false
    var onWait: (() -> Void)?
    private(set) var peer: PeerID?
    let link: Link

    private let node: Node
    private let expected: PeerID?
    private var completion: ((Result<GreetedLink, LinkFailure>) -> Void)?
    private lazy var timer = Timer(on: node.loop) { [unowned self] in fail(.silent) }

    /// With no `expected` key, any will do.
    init(
        dialling address: LinkAddress, expecting expected: PeerID?, node: Node,
        completion: @escaping (Result<GreetedLink, LinkFailure>) -> Void
    ) throws {
        link = try Link(dialling: address, node: node)
        (self.node, self.expected, self.completion) = (node, expected, completion)
        link.delegate = self
        // Short, so that a path that comes back is found by a fresh SYN and not by one that has backed off.
        timer.fire(
            after: address.kind == .ip ? min(node.settings.linkTimeout / 3, Self.timeout) : Self.timeout)
    }

    /// Our own hello is left to whoever admits the link.
    init(accepted link: Link, node: Node, completion: @escaping (Result<GreetedLink, LinkFailure>) -> Void) {
        (self.link, self.node, expected, self.completion) = (link, node, nil, completion)
        link.delegate = self
        timer.fire(after: Self.timeout)
    }

    deinit { if completion != nil { link.close() } }

    func linkAnswered(_ link: Link) {
        isAnswered = true
        timer.fire(after: Self.timeout)
        onAnswer?()
    }

    func link(_ link: Link, proved peer: PeerID) {
        self.peer = peer
        if case .relay(let path) = link.remote, path.last != peer { return fail(.wrongKey(peer)) }
        guard link.isOutgoing else { return }
        guard expected == nil || expected == peer else { return fail(.wrongKey(peer)) }
        intent = onGreet()
        hasGreeted = true
        if let invitation = intent.invitation { link.send(.invitation(invitation)) }
        link.send(.hello(link.ownHello(intent: intent)))
    }

    func link(_ link: Link, received frame: Frame) {
        guard let peer else { return }
        switch frame {
        case .hello(let hello):
            if let conflict = link.ownHello().conflict(with: hello) {
                return fail(.refused(conflict), telling: conflict)
            }
            if !link.isOutgoing {
                (intent.isByUser, intent.isByAddress) = (hello.isByUser, hello.isByAddress)
                (intent.isOptional, intent.isPermanent) = (hello.isOptional, hello.isPermanent)
            }
            finish(.success(GreetedLink(link: link, peer: peer, hello: hello, intent: intent)))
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

    func link(_ link: Link, failed failure: LinkFailure) { finish(.failure(failure)) }

    private func fail(_ failure: LinkFailure, telling reason: PeerError.Name? = nil) {
        link.close(reason: reason)
        finish(.failure(failure))
    }

    private func finish(_ result: Result<GreetedLink, LinkFailure>) {
        timer.fire(at: nil)
        link.delegate = nil
        withExtendedLifetime(self) { completion.take()?(result) }
    }
}

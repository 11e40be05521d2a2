import Foundation
internal import PeerClient

/// The callbacks of all advertisers and browsers come on one private serial queue.
public protocol MCNearbyServiceAdvertiserDelegate: AnyObject {
    func advertiser(
        _ advertiser: MCNearbyServiceAdvertiser, didReceiveInvitationFromPeer peerID: MCPeerID,
        withContext context: Data?,
        invitationHandler: @escaping (Bool, MCSession?) -> Void)
    /// Optional.
    func advertiser(_ advertiser: MCNearbyServiceAdvertiser, didNotStartAdvertisingPeer error: any Error)
}

extension MCNearbyServiceAdvertiserDelegate {
    public func advertiser(
        _ advertiser: MCNearbyServiceAdvertiser, didNotStartAdvertisingPeer error: any Error
    ) { Daemon.complain(of: error) }
}

/// It holds a value that browsers see, and answers invitations, which are requests.
open class MCNearbyServiceAdvertiser: NSObject, @unchecked Sendable {
    public let myPeerID: MCPeerID
    public let discoveryInfo: [String: String]?
    public let serviceType: String

    private let activity = Activity()
    private let delegateBox = WeakBox()

    public init(peer myPeerID: MCPeerID, discoveryInfo info: [String: String]?, serviceType: String) {
        self.myPeerID = myPeerID
        discoveryInfo = info
        self.serviceType = serviceType
    }

    open var delegate: (any MCNearbyServiceAdvertiserDelegate)? {
        get { delegateBox.value as? any MCNearbyServiceAdvertiserDelegate }
        set { delegateBox.value = newValue }
    }

    open func startAdvertisingPeer() {
        activity.start { [weak self, serviceType, discoveryInfo, card = myPeerID.card] didStart in
            let advertisement = Advertisement(card: card, info: discoveryInfo, run: Door.randomWord())
            let key = try Service(serviceType).key(of: advertisement.card.checked())
            let (ready, readiness) = AsyncStream<Void>.makeStream()
            try await withThrowingTaskGroup(of: Void.self) { [weak self] group in
                group.addTask { [weak self] in
                    defer { readiness.finish() }
                    try await Daemon.client.respond(
                        to: key, allowingGuests: true, onReady: { readiness.yield() },
                        with: { [weak self] request in
                            PeerReply(exitStatus: await self?.asking(request)() == true ? 0 : 1)
                        })
                }
                // Nobody may find it before it can be invited.
                if await ready.contains(where: { true }) {
                    let hold = try await Daemon.client.hold(
                        key, as: JSONEncoder().encode(advertisement), allowingGuests: true)
                    didStart()
                    group.addTask { try await hold.wait() }
                }
                try await group.next()
                group.cancelAll()
            }
        } onFailure: { [weak self] error in
            if let self { delegate?.advertiser(self, didNotStartAdvertisingPeer: error) }
        }
    }

    open func stopAdvertisingPeer() { activity.stop() }

    /// Puts the invitation to the delegate. What it returns waits for the answer, and does not keep
    /// the advertiser alive.
    private func asking(_ request: PeerRequest) -> @Sendable () async -> Bool {
        guard !DiscoveryCallbacks.isFull, let (invitation, context) = Invitation.read(request.body) else {
            return { false }
        }
        let inviter = MCPeerID(invitation.card, host: request.sender.id)
        let (answers, answer) = AsyncStream<Bool>.makeStream(bufferingPolicy: .bufferingOldest(1))
        DiscoveryCallbacks.add { [self] in
            guard let delegate else { return answer.finish() }
            delegate.advertiser(self, didReceiveInvitationFromPeer: inviter, withContext: context) {
                isAccepted, session in
                // This does not wait for the reply, since the app may have stopped advertising.
                if isAccepted { session?.members.dial(inviter, at: invitation.door) }
                answer.yield(isAccepted && session != nil)
            }
        }
        return { await answers.first { _ in true } ?? false }
    }
}

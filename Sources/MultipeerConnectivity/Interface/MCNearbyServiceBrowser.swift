import Foundation
internal import PeerClient
internal import Synchronization

public protocol MCNearbyServiceBrowserDelegate: AnyObject {
    func browser(
        _ browser: MCNearbyServiceBrowser, foundPeer peerID: MCPeerID,
        withDiscoveryInfo info: [String: String]?)
    func browser(_ browser: MCNearbyServiceBrowser, lostPeer peerID: MCPeerID)
    /// Optional.
    func browser(_ browser: MCNearbyServiceBrowser, didNotStartBrowsingForPeers error: any Error)
}

extension MCNearbyServiceBrowserDelegate {
    public func browser(_ browser: MCNearbyServiceBrowser, didNotStartBrowsingForPeers error: any Error) {
        Daemon.complain(of: error)
    }
}

open class MCNearbyServiceBrowser: NSObject, @unchecked Sendable {
    private static let usualTimeout = 30.0

    public let myPeerID: MCPeerID
    public let serviceType: String

    private let activity = Activity()
    private let delegateBox = WeakBox()
    /// By their numbers. The first machine to show a number has it, for as long as it goes on showing it.
    private let found = Mutex<[UInt64: MCPeerID]>([:])

    public init(peer myPeerID: MCPeerID, serviceType: String) {
        self.myPeerID = myPeerID
        self.serviceType = serviceType
    }

    open var delegate: (any MCNearbyServiceBrowserDelegate)? {
        get { delegateBox.value as? any MCNearbyServiceBrowserDelegate }
        set { delegateBox.value = newValue }
    }

    open func startBrowsingForPeers() {
        activity.start { [weak self, serviceType, own = myPeerID.card] didStart in
            let service = try Service(serviceType)
            _ = try own.checked()
            let (gaps, gap) = AsyncStream<Void>.makeStream(bufferingPolicy: .bufferingNewest(1))
            let changes = try await Daemon.client.valueChanges(
                [service.everyKey], allowingGuests: true, onGap: { _ in gap.yield() })
            didStart()
            let sightings = Sightings(
                onFound: { [weak self] peer, info in self?.find(peer, info: info) },
                onLost: { [weak self] peer, isTold in self?.lose(peer, isTold: isTold) })
            defer { sightings.removeAll(isTold: !Task.isCancelled) }
            let checking = Task {
                for await _ in gaps {
                    // Closing makes the activity start afresh, which also loses those that have gone.
                    do { try await sightings.removeMissing(of: service) } catch { await changes.close() }
                }
            }
            defer { checking.cancel() }
            for try await change in changes {
                await DiscoveryCallbacks.waitForRoom()
                switch change {
                case .set(let value):
                    guard value.isHeld,
                        let advertisement = try? JSONDecoder().decode(Advertisement.self, from: value.body),
                        value.key == service.key(of: advertisement.card),
                        advertisement.card.number != own.number
                    else { continue }
                    sightings.add(advertisement, from: value)
                case .gone(let value):
                    if value.isHeld { sightings.remove(value) }
                }
            }
        } onFailure: { [weak self] error in
            if let self { delegate?.browser(self, didNotStartBrowsingForPeers: error) }
        }
    }

    open func stopBrowsingForPeers() { activity.stop() }

    /// A `timeout` of 0 or less is 30 s. An invitation that is declined, or never answered,
    /// shows as `.notConnected`.
    open func invitePeer(
        _ peerID: MCPeerID, to session: MCSession, withContext context: Data?, timeout: TimeInterval
    ) {
        let peer = peerID.host == nil ? found.withLock { $0[peerID.number] } ?? peerID : peerID
        session.members.invite(
            peer, on: (try? Service(serviceType))?.key(of: peer.card), context: context,
            timeout: .seconds(timeout > 0 ? min(timeout, 86400) : Self.usualTimeout))
    }

    private func find(_ peer: MCPeerID, info: [String: String]?) {
        found.withLock { $0[peer.number] = peer }
        DiscoveryCallbacks.add { [self] in
            delegate?.browser(self, foundPeer: peer, withDiscoveryInfo: info)
        }
    }

    private func lose(_ peer: MCPeerID, isTold: Bool) {
        found.withLock { if $0[peer.number] === peer { $0[peer.number] = nil } }
        if isTold { DiscoveryCallbacks.add { [self] in delegate?.browser(self, lostPeer: peer) } }
    }
}

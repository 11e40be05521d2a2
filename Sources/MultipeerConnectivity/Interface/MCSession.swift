import Foundation

public enum MCSessionState: Int, Sendable { case notConnected, connecting, connected }
public enum MCSessionSendDataMode: Int, Sendable { case reliable, unreliable }
/// It makes no difference: all that passes between machines is encrypted.
public enum MCEncryptionPreference: Int, Sendable { case optional, required, none }

/// One session's callbacks come on one private serial queue.
public protocol MCSessionDelegate: AnyObject {
    func session(_ session: MCSession, peer peerID: MCPeerID, didChange state: MCSessionState)
    func session(_ session: MCSession, didReceive data: Data, fromPeer peerID: MCPeerID)
    func session(
        _ session: MCSession, didReceive stream: InputStream, withName streamName: String,
        fromPeer peerID: MCPeerID)
    func session(
        _ session: MCSession, didStartReceivingResourceWithName resourceName: String,
        fromPeer peerID: MCPeerID, with progress: Progress)
    /// The file is deleted when this returns, unless it has been moved.
    func session(
        _ session: MCSession, didFinishReceivingResourceWithName resourceName: String,
        fromPeer peerID: MCPeerID, at localURL: URL?,
        withError error: (any Error)?)
    /// Optional. Without it, every peer that has been invited or accepted is let in.
    func session(
        _ session: MCSession, didReceiveCertificate certificate: [Any]?, fromPeer peerID: MCPeerID,
        certificateHandler: @escaping (Bool) -> Void)
}

extension MCSessionDelegate {
    public func session(
        _ session: MCSession, didReceiveCertificate certificate: [Any]?, fromPeer peerID: MCPeerID,
        certificateHandler: @escaping (Bool) -> Void
    ) {
        certificateHandler(true)
    }
}

open class MCSession: NSObject, @unchecked Sendable {
    public let myPeerID: MCPeerID
    /// Those of its elements that are `Data` are shown to peers as certificates.
    public let securityIdentity: [Any]?
    public let encryptionPreference: MCEncryptionPreference
    let members: Members

    public convenience init(peer myPeerID: MCPeerID) {
        self.init(peer: myPeerID, securityIdentity: nil, encryptionPreference: .required)
    }

    public init(
        peer myPeerID: MCPeerID, securityIdentity identity: [Any]?,
        encryptionPreference: MCEncryptionPreference
    ) {
        self.myPeerID = myPeerID
        securityIdentity = identity
        self.encryptionPreference = encryptionPreference
        members = Members(own: myPeerID.card, certificates: identity?.compactMap { $0 as? Data })
        super.init()
        members.callbacks.attach(to: self)
    }

    deinit { members.disconnect() }

    open var delegate: (any MCSessionDelegate)? {
        get { members.callbacks.delegate }
        set { members.callbacks.delegate = newValue }
    }

    open var connectedPeers: [MCPeerID] { members.links.map(\.peer) }

    /// It returns once the data is queued. If any of the peers is not connected, it throws and sends nothing.
    open func send(_ data: Data, toPeers peerIDs: [MCPeerID], with mode: MCSessionSendDataMode) throws {
        guard !peerIDs.isEmpty, data.count <= Link.maxMessageBytes else {
            throw MCError(
                .invalidParameter, "give at least one peer, and at most \(Link.maxMessageBytes >> 20) MiB")
        }
        for link in try Set(peerIDs).map(members.link(to:)) { link.send(data, mode: mode) }
    }

    /// The handler is called once the peer has all of the file, or with the error.
    @discardableResult
    open func sendResource(
        at resourceURL: URL, withName resourceName: String, toPeer peerID: MCPeerID,
        withCompletionHandler completionHandler: (((any Error)?) -> Void)? = nil
    ) -> Progress? {
        let completion = members.callbacks.queued(completionHandler ?? { _ in })
        do {
            return try members.link(to: peerID).resources.send(
                resourceURL, named: resourceName, completion: completion)
        } catch {
            completion(error)
            return nil
        }
    }

    open func startStream(withName streamName: String, toPeer peerID: MCPeerID) throws -> OutputStream {
        try members.link(to: peerID).streams.start(named: streamName)
    }

    /// Data that is queued is still sent. The session can be used again.
    open func disconnect() { members.disconnect() }

    /// The data lets that peer, and nobody else who lacks it, join this session.
    open func nearbyConnectionData(
        forPeer peerID: MCPeerID,
        withCompletionHandler completionHandler: @escaping (Data?, (any Error)?) -> Void
    ) {
        let completion = members.callbacks.queued { (result: Result<Data, MCError>) in
            switch result {
            case .success(let data): completionHandler(data, nil)
            case .failure(let error): completionHandler(nil, error)
            }
        }
        members.makeConnectionData(for: peerID, completion: completion)
    }

    open func connectPeer(_ peerID: MCPeerID, withNearbyConnectionData data: Data) {
        members.connect(to: peerID, by: data)
    }

    open func cancelConnectPeer(_ peerID: MCPeerID) { members.cancelConnecting(to: peerID) }
}

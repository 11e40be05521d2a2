import MultipeerConnectivity

struct Line: Codable {
    let text: String
}

/// Everyone nearby who runs this is in one session.
final class Chat: NSObject {
    private static let service = "example-chat"

    private let session: MCSession
    private let advertiser: MCNearbyServiceAdvertiser
    private let browser: MCNearbyServiceBrowser

    init(as peer: MCPeerID) {
        session = MCSession(peer: peer, securityIdentity: nil, encryptionPreference: .required)
        advertiser = MCNearbyServiceAdvertiser(peer: peer, discoveryInfo: nil, serviceType: Self.service)
        browser = MCNearbyServiceBrowser(peer: peer, serviceType: Self.service)
        super.init()
        session.delegate = self
        advertiser.delegate = self
        browser.delegate = self
        advertiser.startAdvertisingPeer()
        browser.startBrowsingForPeers()
    }

    func say(_ text: String) throws {
        guard !session.connectedPeers.isEmpty else { return show("* nobody is here yet") }
        try session.send(
            JSONEncoder().encode(Line(text: text)), toPeers: session.connectedPeers, with: .reliable)
    }

    func send(picture: URL) {
        for peer in session.connectedPeers {
            session.sendResource(at: picture, withName: picture.lastPathComponent, toPeer: peer) { error in
                show(
                    "* \(peer.displayName) "
                        + (error.map { "did not get it: \($0.localizedDescription)" } ?? "has the picture"))
            }
        }
    }
}

extension Chat: MCNearbyServiceAdvertiserDelegate, MCNearbyServiceBrowserDelegate {
    func advertiser(
        _ advertiser: MCNearbyServiceAdvertiser, didReceiveInvitationFromPeer peerID: MCPeerID,
        withContext context: Data?,
        invitationHandler: @escaping (Bool, MCSession?) -> Void
    ) {
        invitationHandler(true, session)
    }

    func advertiser(_ advertiser: MCNearbyServiceAdvertiser, didNotStartAdvertisingPeer error: any Error) {
        show("* \(error.localizedDescription)")
    }

    func browser(
        _ browser: MCNearbyServiceBrowser, foundPeer peerID: MCPeerID,
        withDiscoveryInfo info: [String: String]?
    ) {
        browser.invitePeer(peerID, to: session, withContext: nil, timeout: 10)
    }

    func browser(_ browser: MCNearbyServiceBrowser, lostPeer peerID: MCPeerID) {}
}

extension Chat: MCSessionDelegate {
    func session(_ session: MCSession, peer peerID: MCPeerID, didChange state: MCSessionState) {
        if state != .connecting {
            show("* \(peerID.displayName) \(state == .connected ? "is here" : "has gone")")
        }
    }

    func session(_ session: MCSession, didReceive data: Data, fromPeer peerID: MCPeerID) {
        if let line = try? JSONDecoder().decode(Line.self, from: data) {
            show("\(peerID.displayName): \(line.text)")
        }
    }

    func session(
        _ session: MCSession, didReceive stream: InputStream, withName streamName: String,
        fromPeer peerID: MCPeerID
    ) {}

    func session(
        _ session: MCSession, didStartReceivingResourceWithName resourceName: String,
        fromPeer peerID: MCPeerID, with progress: Progress
    ) {}

    func session(
        _ session: MCSession, didFinishReceivingResourceWithName resourceName: String,
        fromPeer peerID: MCPeerID, at localURL: URL?,
        withError error: (any Error)?
    ) {
        // The sender chooses the name, so it is no part of the path.
        let kept = URL(fileURLWithPath: "picture-\(UUID().uuidString.prefix(8))")
        guard let localURL, (try? FileManager.default.moveItem(at: localURL, to: kept)) != nil else { return }
        show("* \(peerID.displayName) sent \(resourceName), saved as \(kept.lastPathComponent)")
    }
}

/// Peers choose their names and their lines, so control characters are left out.
func show(_ text: String) {
    let plain = text.unicodeScalars.filter { ![.control, .format].contains($0.properties.generalCategory) }
    FileHandle.standardOutput.write(Data((String(plain) + "\n").utf8))
}

import Foundation

public protocol MCAdvertiserAssistantDelegate: AnyObject {
    /// Optional.
    func advertiserAssistantWillPresentInvitation(_ advertiserAssistant: MCAdvertiserAssistant)
    /// Optional.
    func advertiserAssistantDidDismissInvitation(_ advertiserAssistant: MCAdvertiserAssistant)
}

extension MCAdvertiserAssistantDelegate {
    public func advertiserAssistantWillPresentInvitation(_ advertiserAssistant: MCAdvertiserAssistant) {}
    public func advertiserAssistantDidDismissInvitation(_ advertiserAssistant: MCAdvertiserAssistant) {}
}

/// Advertises, and asks about each invitation on the terminal. With no terminal, it declines.
open class MCAdvertiserAssistant: NSObject, @unchecked Sendable {
    private final class Asker: MCNearbyServiceAdvertiserDelegate, @unchecked Sendable {
        /// One question is put at a time, and holds up no other callback.
        private static let queue = DispatchQueue(label: "MultipeerConnectivity.assistant")

        weak var assistant: MCAdvertiserAssistant?

        func advertiser(
            _ advertiser: MCNearbyServiceAdvertiser, didReceiveInvitationFromPeer peerID: MCPeerID,
            withContext context: Data?,
            invitationHandler: @escaping (Bool, MCSession?) -> Void
        ) {
            nonisolated(unsafe) let answer = invitationHandler
            Self.queue.async { [self] in
                guard let assistant, let terminal = FileHandle(forUpdatingAtPath: "/dev/tty") else {
                    return answer(false, nil)
                }
                assistant.delegate?.advertiserAssistantWillPresentInvitation(assistant)
                try? terminal.write(
                    contentsOf: Data(
                        "\(peerID.displayName.debugDescription) wants to connect. Accept? [y/n] ".utf8))
                var line = [UInt8](repeating: 0, count: 256)
                let isAccepted =
                    read(terminal.fileDescriptor, &line, line.count) > 0 && "yY".utf8.contains(line[0])
                assistant.delegate?.advertiserAssistantDidDismissInvitation(assistant)
                answer(isAccepted, assistant.session)
            }
        }
    }

    public let session: MCSession
    public let discoveryInfo: [String: String]?
    public let serviceType: String

    private let advertiser: MCNearbyServiceAdvertiser
    private let asker = Asker()
    private let delegateBox = WeakBox()

    public init(serviceType: String, discoveryInfo info: [String: String]?, session: MCSession) {
        self.session = session
        discoveryInfo = info
        self.serviceType = serviceType
        advertiser = MCNearbyServiceAdvertiser(
            peer: session.myPeerID, discoveryInfo: info, serviceType: serviceType)
        super.init()
        asker.assistant = self
        advertiser.delegate = asker
    }

    open var delegate: (any MCAdvertiserAssistantDelegate)? {
        get { delegateBox.value as? any MCAdvertiserAssistantDelegate }
        set { delegateBox.value = newValue }
    }

    open func start() { advertiser.startAdvertisingPeer() }
    open func stop() { advertiser.stopAdvertisingPeer() }
}

internal import ControlProtocol
internal import Model

/// A file or folder on its way to or from one peer.
public struct PeerTransfer: Identifiable, Hashable, Sendable {
    /// This side's ID for it. If it is an incoming offer, give that to ``PeerClient/accept(_:)``.
    public let id: String
    /// Whether this machine receives it.
    public let isIncoming: Bool
    /// The other side.
    public let peerID: String
    /// The name that the other side chose.
    public let peerName: String
    /// Whether this machine trusts the other side.
    public let isTrusted: Bool
    /// As it was sent, with U+FFFD for what is not UTF-8.
    public let name: String
    /// A folder appears whole or not at all.
    public let isFolder: Bool
    /// Of the message that announces it.
    public let topic: String
    /// Nil if it is not known. A folder's is that of its archive.
    public let totalBytes: Int?
    /// How much has moved.
    public let doneBytes: Int
    /// For the receiver, once it has arrived.
    public let file: PeerFile?
    /// Why it failed, if it did.
    public let error: PeerError?

    init(_ transfer: TransferSummary) {
        id = transfer.id
        isIncoming = transfer.direction == .receive
        peerID = transfer.peer.description
        peerName = transfer.peerName
        isTrusted = transfer.trusted
        name = String(decoding: transfer.name, as: UTF8.self)
        isFolder = transfer.isFolder
        topic = transfer.topic
        totalBytes = transfer.size.map(Int.init(clamping:))
        doneBytes = Int(clamping: transfer.done)
        file = transfer.path.map {
            PeerFile(
                pathBytes: $0, senderID: transfer.peer.description, isFolder: transfer.isFolder,
                topic: transfer.topic)
        }
        error = transfer.error.map(PeerError.init)
    }
}

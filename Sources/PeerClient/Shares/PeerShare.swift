internal import ControlProtocol
internal import Model

/// One publisher's newest version of a share.
public struct PeerShare: Hashable, Sendable {
    /// A machine that keeps a copy.
    public struct Mirror: Hashable, Sendable {
        public let id: String
        public let name: String
        public let version: Int64
        /// Whether it holds what the newest version does.
        public let isCurrent: Bool
    }

    public let name: String
    public let publisherID: String
    public let publisherName: String
    public let version: Int64
    public let fileCount: Int
    /// Of its files, in bytes.
    public let size: Int64
    /// Only ``PeerClient/shares(named:)`` gives them.
    public let mirrors: [Mirror]
    /// For a folder just published with `skippingLinks`: sentences about the first entries that were
    /// left out.
    public internal(set) var skipped: [String] = []

    init(_ summary: ShareSummary) {
        name = summary.name
        publisherID = summary.from.description
        publisherName = summary.peerName
        version = summary.version
        fileCount = summary.files
        size = summary.size
        mirrors = (summary.mirrors ?? []).map {
            Mirror(id: $0.id.description, name: $0.name, version: $0.version, isCurrent: $0.isCurrent)
        }
    }
}

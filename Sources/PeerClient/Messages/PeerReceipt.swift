internal import ControlProtocol
internal import Model

/// A send that succeeded for every recipient.
public struct PeerReceipt: Hashable, Sendable {
    /// The ID of the message or the transfer.
    public let id: String
    /// One for each recipient.
    public let outcomes: [PeerOutcome]
    /// The members of a group, or of all, that were no recipients because they lack the current mesh key.
    public let leftOut: [PeerOutcome]
    /// For a folder sent with ``PeerLinkHandling/skip``: sentences about the first
    /// entries that were left out.
    public internal(set) var skipped: [String] = []

    init(_ reply: SendReply) {
        id = reply.id
        outcomes = reply.results.map(PeerOutcome.init)
        leftOut = reply.leftOut.map(PeerOutcome.init)
    }
}

/// What became of a message or a file for one recipient.
public struct PeerOutcome: Hashable, Sendable {
    /// How far it got.
    #if hasAttribute(nonexhaustive)
        @nonexhaustive
    #endif
    public enum Status: Sendable {
        /// The peer has confirmed it.
        case delivered
        /// It is unreliable, and was sent.
        case sent
        /// It is in our outbox.
        case queued
        /// It failed, and will never arrive.
        case notSent
        /// It failed, but had left, so it may have arrived. A retry with the same key is stored once.
        case unknown
    }

    /// Nil if the name fitted nobody.
    public let peerID: String?
    /// Its name, or what was asked for.
    public let peerName: String
    /// How far it got.
    public let status: Status
    /// Why it failed, if it did.
    public let error: PeerError?
    /// The name that a file got, if the recipient's disk does not allow its own.
    public let savedAs: String?

    init(_ outcome: SendOutcome) {
        peerID = outcome.peer?.description
        peerName = outcome.name
        error = outcome.error.map(PeerError.init)
        savedAs = outcome.savedAs.map { String(decoding: $0, as: UTF8.self) }
        status =
            switch outcome.status {
            case .delivered: .delivered
            case .sent: .sent
            case .queued: .queued
            case .notSent: .notSent
            case .unknown: .unknown
            }
    }
}

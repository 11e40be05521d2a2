/// The limits that users meet. Bounds that only one layer knows stand beside the code they protect.
package enum Limits {
    package static let messageBytes = 16 << 20
    package static let guestMessageBytes = 64 << 10
    /// Fits the largest message in base64.
    package static let controlLineBytes = 24 << 20
    package static let controlNesting = 32
    package static let nameBytes = 63
    /// What a user calls a peer. Its name may be three times as long in another Unicode form.
    package static let peerQueryBytes = 255
    package static let topicBytes = 255
    package static let keyBytes = 255
    package static let valueBytes = 64 << 10
    /// Each writer may have this many lasting values, and as many held ones.
    package static let valuesPerWriter = 10_000
    package static let valueBytesPerWriter = 16 << 20
    package static let valueBytesInAll = 256 << 20
    /// These two are for the held values that pass between guests.
    package static let guestValueBytes = 4 << 10
    package static let guestValues = 64
    /// The largest whole number that every JSON parser reads exactly.
    package static let valueVersion: Int64 = 1 << 53 - 1
    /// With more filters than this, a peer asks for all that is published.
    package static let announcedFilters = 4096
    package static let groups = 64
    package static let namedRecipients = 4096
    package static let infoPairBytes = 255
    /// Keeps a whole advertisement inside one Ethernet frame.
    package static let infoBytes = 900
    /// What a responder says beside its answer, as a command does on standard error.
    package static let errorOutputBytes = 64 << 10
    package static let contextBytes = 64 << 10
    /// With the largest context, a chain still fits one frame.
    package static let chainBytes = 12 << 10
    package static let chainCertificates = 8
    package static let sendTimeout = Duration.seconds(30)
    /// How long a name that fits nobody is waited for, so that a send right after boot works.
    package static let unseenPeerWait = Duration.seconds(3)
    /// Ten years. Keeps arithmetic on instants far from overflow.
    package static let longestDuration = Duration.seconds(10 * 365 * 86400)
}

extension PeerError {
    package static func overMessageLimit(_ subject: String) -> PeerError {
        PeerError(
            .tooLarge, "\(subject) passes the limit of \(ByteCount.spoken(Limits.messageBytes)) a message")
    }
}

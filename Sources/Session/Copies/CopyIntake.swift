import Model

/// What a session must remember, beyond its channels, to take each frame once, by link or by copy.
///
/// A copy can open a channel, and even see it to its end, before the link has brought its `open`.
struct CopyIntake {
    private static let maxEarlyOpens = 2048
    /// A peer that makes more wait has them confirmed when it repeats itself.
    private static let maxConfirmations = 256

    /// Channels are opened on the link in the order of their IDs.
    private var lastOpenedOnLink: ChannelID = 0
    private var openedEarly: Set<ChannelID> = []
    private var confirmations: [CopyPacket.Confirmation] = []

    /// Whether the peer has opened this channel, which may have gone since.
    func wasOpened(_ id: ChannelID) -> Bool { !lastOpenedOnLink.precedes(id) || openedEarly.contains(id) }

    /// Returns false if the channel must wait for the link.
    mutating func openEarly(_ id: ChannelID) -> Bool {
        openedEarly.count < Self.maxEarlyOpens && openedEarly.insert(id).inserted
    }

    /// Returns false if a copy has opened it already.
    mutating func openOnLink(_ id: ChannelID) -> Bool {
        lastOpenedOnLink = id
        return openedEarly.isEmpty || openedEarly.remove(id) == nil
    }

    mutating func confirm(_ count: UInt32, of channel: ChannelID) {
        confirmations.removeAll { $0.channel == channel }
        guard confirmations.count < Self.maxConfirmations else { return }
        confirmations.append(CopyPacket.Confirmation(channel: channel, count: count))
    }

    mutating func takeConfirmations() -> [CopyPacket.Confirmation] {
        defer { confirmations = [] }
        return confirmations
    }
}

import Model

/// Whom a message, a request or a file is for.
package struct Recipients: Hashable {
    package enum Choice: Hashable {
        /// Each is a name, an ID or a prefix of one.
        case named([String])
        case all
        case group(Label)
        /// Those that listen to a published message's topic. There may be none.
        case subscribers([PeerID])
    }

    package var choice: Choice
    package let isTrustedOnly: Bool

    package init(_ choice: Choice, isTrustedOnly: Bool) {
        self.choice = choice
        self.isTrustedOnly = isTrustedOnly
    }

    func includes(_ peer: Peer) -> Bool { peer.standing == .trusted || !isTrustedOnly }
}

/// A peer that was asked for and not had.
package struct Miss: Error {
    /// What it was asked for by.
    package let query: String
    /// Nil if that fitted no peer.
    package let peer: PeerLabel?
    package let failure: ReachFailure

    package var name: String { peer.map { $0.name?.text ?? "" } ?? query }
}

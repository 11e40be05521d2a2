import Model

/// Whom a message, a request or a file is for.
package struct Recipients: Hashable {
    package enum Choice: Hashable {
        /// Each is a name, an ID or a prefix of one.
        case named([String])
        case all
        case group(Label)
        /// The members of our fleet that have this role.
        case role(Label)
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

/// A peer that a call for many has passed over, which its reply must say.
package struct LeftOut {
    package enum Cause {
        /// It lost its trust with a change of the mesh key.
        case lacksMeshKey
        /// It has the role, but the message is not one that waits.
        case isAway
    }

    package let peer: PeerLabel
    package let cause: Cause
}

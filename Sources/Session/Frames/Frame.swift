import Model

package typealias ChannelID = UInt32

/// The unit of the wire protocol; see docs/internals/wire-protocol.md.
package enum Frame: Equatable, Sendable {
    case hello(Hello)
    case select(Selection)
    case selected(session: Nonce, received: UInt64)
    case ack(received: UInt64)
    case ping(UInt64)
    case pong(UInt64)
    case profile(Profile)
    case close(PeerError.Name)
    case invitation(Invitation)
    /// The listener's user is being asked; its hello or a close will follow.
    case waiting
    case pairing(PairingStep)
    /// A probe has arrived by UDP.
    case probeAnswer
    case clock(SessionTime)
    case enrolment(EnrolmentStep)
    /// It shows the other side's kernel, and by its acknowledgement ours, that the link is alive.
    case beat(intervalMilliseconds: UInt64)
    case unknown(type: UInt8)
    case numbered(NumberedFrame)
}

/// The leader's word that a link is now the active one.
package struct Selection: Equatable, Sendable {
    /// Rises with each selection, since two links may deliver theirs out of order.
    let generation: UInt64
    /// The session that the leader holds, or zero, and how many of its frames the leader has.
    let held: Nonce
    let received: UInt64
    /// The session to use if the follower does not hold that one.
    let fresh: Nonce
}

/// A frame that belongs to the session and not to the link: it is counted, kept and replayed.
package enum NumberedFrame: Equatable, Sendable {
    /// Stands in for a withdrawn frame, or for one of a type that we do not know.
    case nothing
    case open(ChannelID, kind: UInt16, header: [UInt8])
    case data(ChannelID, ArraySlice<UInt8>)
    case credit(ChannelID, bytes: UInt32)
    case end(ChannelID)
    case abort(ChannelID, PeerError.Name)
    /// Stands in for a `data` frame that the peer has already, by a copy.
    case copied(ChannelID)

    /// The most content that a frame can have and still be copied.
    static let smallBytes = 1024

    var dataBytes: Int { if case .data(_, let bytes) = self { bytes.count } else { 0 } }

    var channel: ChannelID? {
        switch self {
        case .nothing: nil
        case .open(let id, _, _), .data(let id, _), .credit(let id, _), .end(let id), .abort(let id, _),
            .copied(let id):
            id
        }
    }

    var isSmall: Bool {
        if case .open(_, _, let header) = self {
            header.count <= Self.smallBytes
        } else {
            dataBytes <= Self.smallBytes
        }
    }
}

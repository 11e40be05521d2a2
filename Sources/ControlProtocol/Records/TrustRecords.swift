import Model

/// Names an invitation, an offer, a queued message, a transfer or a stream.
package struct Identified: Record {
    package var id = ""
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("id", &id, "The ID that it was listed or announced with")
    }
}

package struct InviteParameters: Record {
    package var peer = ""
    package var context: [UInt8]?
    package var timeout: Duration?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("peer", &peer, peerQuerySummary)
        members.bytes("context", &context, "What its user is shown")
        members.timeout(&timeout)
    }
}

/// An invitation or a guest's file, which may wait for the user's answer.
package struct Pending: Record {
    package enum Kind: String, JSONChoice, Described { case invitation, file }

    package struct Invitation: Record {
        package var context: [UInt8] = []
        package var certificates: [String] = []
        package var time = Timestamp(unixMilliseconds: 0)
        /// False if it needed no answer.
        package var isPending = false
        package init() {}
        package mutating func map(_ members: inout Members) {
            members.bytes("context", &context, room: 2 * Limits.contextBytes)
            members.required("certificates", &certificates)
            members.required("time", &time)
            members.required("pending", &isPending)
        }
    }

    package struct File: Record {
        package var size: Int64?
        package var isFolder = false
        package var name: [UInt8] = []
        package init() {}
        package mutating func map(_ members: inout Members) {
            members.nullable("size", &size)
            members.required("folder", &isFolder)
            members.bytes("file_name", &name)
        }
    }

    package var id = ""
    package var kind = Kind.invitation
    package var from = PeerID.placeholder
    package var name = ""
    /// Left out of the reply to an answer.
    package var invitation: Invitation?
    package var file: File?
    /// Only in the event `invitation.ended`.
    package var outcome: InvitationOutcome?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("id", &id)
        members.required("kind", &kind)
        members.required("from", &from)
        members.required("name", &name)
        members.include(&invitation, ifPresent: "pending")
        members.include(&file, ifPresent: "folder")
        members.optional("outcome", &outcome)
    }
}

package struct PendingReply: Record {
    package var pending: [Pending] = []
    package init() {}
    package mutating func map(_ members: inout Members) { members.required("pending", &pending) }
}

package struct PairingRequest: Record {
    package var from = PeerID.placeholder
    package var name: String?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("from", &from)
        members.nullable("name", &name)
    }
}

package struct PairStartParameters: Record {
    package var peer = ""
    package var timeout: Duration?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("peer", &peer, peerQuerySummary)
        members.timeout(&timeout)
    }
}

package struct PairStartReply: Record {
    package var peer = PeerID.placeholder
    package var name: String?
    package var code = ""
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("peer", &peer)
        members.nullable("name", &name)
        members.required("code", &code)
    }
}

package struct PairConfirmParameters: Record {
    package var peer = PeerID.placeholder
    package var isMatch = false
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("peer", &peer, "Its full ID")
        members.required("match", &isMatch, "Whether both machines show the same code")
    }
}

package struct TrustParameters: Record {
    /// Text, so that the daemon can say why a name will not do.
    package var peer = ""
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("peer", &peer, "Its full ID", as: PeerID.shape)
    }
}

package struct ForgetReply: Record {
    package var peer = PeerSummary()
    package var droppedMessages = 0
    package var droppedFiles = 0
    package var heldMeshKey = false
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("peer", &peer)
        members.required("dropped_messages", &droppedMessages)
        members.required("dropped_files", &droppedFiles)
        members.required("mesh_key", &heldMeshKey)
    }
}

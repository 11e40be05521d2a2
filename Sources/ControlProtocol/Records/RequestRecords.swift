import Model

package struct RequestParameters: Record {
    package var recipients = RecipientParameters()
    package var body: [UInt8] = []
    package var topic = Topic.none
    package var isStreamed = false
    package var timeout: Duration?
    package init() {}
    package mutating func map(_ members: inout Members) {
        recipients.map(&members)
        members.bytes("body", &body, "The content")
        members.optional("topic", &topic, default: .none, "Picks the responder")
        members.flag("stream", &isStreamed, "Send each answer as an event when it comes")
        members.timeout(&timeout)
    }
}

/// One recipient's result of a request.
package struct RequestOutcome: Record {
    package enum Status: String, JSONChoice, Described { case answered, unanswered }

    package var peer: PeerID?
    package var name = ""
    package var status = Status.unanswered
    package var exitStatus: Int?
    package var error: PeerError?
    /// Nil if there is no answer, or it has come as an event.
    package var body: [UInt8]?
    package var errorOutput: [UInt8] = []
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.nullable("peer", &peer)
        members.required("name", &name)
        members.required("status", &status)
        members.optional("exit_status", &exitStatus, as: .byte)
        members.optional("error", &error)
        members.bytes("body", &body, room: Members.roomForBody(beside: errorOutput))
        members.errorOutput(&errorOutput)
    }
}

package typealias AnswersReply = RecipientsReply<RequestOutcome>

/// One recipient's result of a streamed request.
package struct StreamedAnswer: Record {
    package var id = ""
    package var outcome = RequestOutcome()
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("id", &id)
        outcome.map(&members)
    }
}

/// The parameters that say whom a responder or a stream's listener serves.
package struct AudienceParameters: Record {
    package var allowsGuests = false
    package var from: [String]?
    package var roles: [Label] = []
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.flag("guests", &allowsGuests, "Serve guests too")
        members.optional("from", &from, "Serve only these peers")
        members.optional(
            "roles", &roles, default: [], "Serve only members with one of these roles, and those of from")
    }
}

package struct RequestListenParameters: Record {
    package var topic = ""
    package var audience = AudienceParameters()
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("topic", &topic, "A topic, or a prefix and *")
        audience.map(&members)
    }
}

package struct ListenReply: Record {
    /// The keys that `from` named.
    package var from: [PeerID]?
    package init() {}
    package mutating func map(_ members: inout Members) { members.optional("from", &from) }
}

/// The peer that a request or a stream comes from, with the ID by which to answer.
package struct Caller: Record {
    package var id = ""
    package var from = PeerID.placeholder
    package var name: String?
    package var trusted = false
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("id", &id)
        members.required("from", &from)
        members.nullable("name", &name)
        members.required("trusted", &trusted)
    }
}

package struct IncomingRequest: Record {
    package var caller = Caller()
    package var topic = ""
    package var body: [UInt8] = []
    package init() {}
    package mutating func map(_ members: inout Members) {
        caller.map(&members)
        members.required("topic", &topic)
        members.bytes("body", &body)
    }
}

package struct ReplyParameters: Record {
    package var id = ""
    package var exitStatus = 0
    package var body: [UInt8] = []
    package var errorOutput: [UInt8] = []
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("id", &id, "From the request event")
        members.optional("exit_status", &exitStatus, default: 0, "0 by default", as: .byte)
        members.bytes("body", &body, "The content", room: Members.roomForBody(beside: errorOutput))
        members.errorOutput(&errorOutput)
    }
}

extension Members {
    /// An escape takes six bytes at most.
    fileprivate static func roomForBody(beside errorOutput: [UInt8]) -> Int {
        JSONObject.roomOnLine - 6 * errorOutput.count
    }

    fileprivate mutating func errorOutput(_ value: inout [UInt8]) {
        var given = value.isEmpty ? nil : value
        bytes("error_output", &given, "Up to 64 KiB for the asker's standard error")
        value = given ?? []
    }
}

import Model

/// The parameters that say how a client's end of a stream is joined to the daemon.
package struct StreamEndpointParameters: Record {
    package var hasDescriptor = false
    package var needsConfirming = false
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.descriptor(&hasDescriptor)
        members.flag("confirm", &needsConfirming, "Ends count only with stream.end and stream.wait")
    }
}

extension Members {
    /// A client's connection sets this by itself when it passes a descriptor.
    mutating func descriptor(_ value: inout Bool) {
        flag(
            Request.descriptorKey, &value,
            "A descriptor comes with this request; otherwise the connection turns into raw bytes")
    }
}

package struct StreamOpenParameters: Record {
    package var peer = ""
    package var name = Label.placeholder
    package var endpoint = StreamEndpointParameters()
    package var timeout: Duration?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("peer", &peer, peerQuerySummary)
        members.required("name", &name, "The stream's name")
        endpoint.map(&members)
        members.timeout(&timeout)
    }
}

package struct StreamListenParameters: Record {
    package var name = Label.placeholder
    package var audience = AudienceParameters()
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("name", &name, "The stream's name")
        audience.map(&members)
    }
}

package struct StreamAcceptParameters: Record {
    package var id = ""
    package var endpoint = StreamEndpointParameters()
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("id", &id, "The stream's ID")
        endpoint.map(&members)
    }
}

package struct StreamReply: Record {
    package var id = ""
    package var peer = PeerID.placeholder
    package var name: String?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("id", &id)
        members.required("peer", &peer)
        members.nullable("name", &name)
    }
}

package struct StreamEndParameters: Record {
    package var id = ""
    package var hasFailed = false
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("id", &id, "The stream's ID")
        members.flag("failed", &hasFailed, "Deliver what was written, and then break the stream")
    }
}

package struct StreamTotals: Record {
    package var sent: Int64 = 0
    package var received: Int64 = 0
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("sent", &sent)
        members.required("received", &received)
    }
}

package struct IncomingStream: Record {
    package var caller = Caller()
    package var stream = ""
    package init() {}
    package mutating func map(_ members: inout Members) {
        caller.map(&members)
        members.required("stream", &stream)
    }
}

package struct BrokenStream: Record {
    package var id = ""
    package var error = PeerError(.streamBroken, "")
    /// The stream's socket holds all that the other side sent.
    package var isDrained = false
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("id", &id)
        members.required("error", &error)
        members.flag("drained", &isDrained)
    }
}

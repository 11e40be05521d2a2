import Model

package struct FileSendParameters: Record {
    package var recipients = RecipientParameters()
    package var name: [UInt8] = []
    package var hasDescriptor = false
    package var size: Int64?
    package var isFolder = false
    package var modifiedSeconds: Double?
    package var modifiedNanoseconds = 0
    package var isExecutable: Bool?
    package var isSparse = false
    package var version = ""
    package var retryOf: String?
    package var topic = Topic.none
    package var isQueued = false
    package var ttl: Duration?
    package var needsConfirming = false
    package var wantsProgress = false
    package var timeout: Duration?
    package init() {}
    package mutating func map(_ members: inout Members) {
        recipients.map(&members)
        members.bytes("name", &name, "The file's name")
        members.descriptor(&hasDescriptor)
        members.optional("size", &size, "How many bytes will come")
        members.flag("folder", &isFolder, "The bytes are a tar archive of a folder's contents")
        members.optional("mtime", &modifiedSeconds, "When it was changed, in whole Unix seconds")
        members.optional("mtime_ns", &modifiedNanoseconds, default: 0, "The nanoseconds beyond those")
        members.optional("executable", &isExecutable, "Set its execute bits")
        members.flag("sparse", &isSparse, "It has holes, so blocks of zeros are not written")
        members.optional("version", &version, default: "", "Anything that changes when the content does")
        members.optional(
            "retry_of", &retryOf, "The ID of a failed send of the same bytes, which may have arrived")
        members.optional("topic", &topic, default: .none, "Of its message in the inbox")
        members.flag("queue", &isQueued, "Keep a copy until each recipient has it")
        members.optional("ttl", &ttl, "How long it may be queued, in seconds")
        members.flag(
            "confirm", &needsConfirming, "With no size, the end of the bytes counts only after file.end")
        members.flag("progress", &wantsProgress, "Send this connection the transfer's events")
        members.timeout(&timeout)
    }
}

/// Like `SendReply`. A connection that turns into raw bytes first gets one with only the ID.
package struct FileSendReply: Record {
    package var id = ""
    package var results: [SendOutcome]?
    package var leftOut: [SendOutcome] = []
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("id", &id)
        members.optional("results", &results)
        members.optional("left_out", &leftOut, default: [])
    }
}

/// One file going to or coming from one peer.
package struct TransferSummary: Record {
    package enum Direction: String, JSONChoice, Described { case send, receive }

    package static var schemaName: String? { "Transfer" }
    package var id = ""
    package var direction = Direction.send
    package var peer = PeerID.placeholder
    package var peerName = ""
    package var trusted = false
    package var isFolder = false
    package var size: Int64?
    package var done: Int64 = 0
    package var topic = ""
    package var state = TransferState.queued
    package var name: [UInt8] = []
    /// Where it is, once it has arrived here.
    package var path: [UInt8]?
    package var savedAs: [UInt8]?
    package var mayHaveArrived = false
    /// On the sender's side, the ID by which the other user accepts it.
    package var offer: String?
    package var error: PeerError?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("id", &id)
        members.required("direction", &direction)
        members.required("peer", &peer)
        members.required("peer_name", &peerName)
        members.required("trusted", &trusted)
        members.required("folder", &isFolder)
        members.nullable("size", &size)
        members.required("done", &done)
        members.required("topic", &topic)
        members.required("state", &state)
        members.bytes("name", &name)
        members.bytes("file", &path)
        members.bytes("saved_as", &savedAs)
        members.flag("may_have_arrived", &mayHaveArrived)
        members.optional("offer", &offer)
        members.optional("error", &error)
    }
}

package struct TransfersReply: Record {
    package var transfers: [TransferSummary] = []
    package init() {}
    package mutating func map(_ members: inout Members) { members.required("transfers", &transfers) }
}

package struct FileListParameters: Record {
    package var from: String?
    package var topics: [String] = []
    package var after: String?
    package var name: [UInt8]?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.optional("from", &from, "Only what comes from this peer")
        members.optional("topic", &topics, default: [], "Only these topics")
        members.optional("after", &after, "The last page's next")
        members.bytes("name", &name, "The file's name")
    }
}

package struct FilesReply: Record {
    package struct File: Record {
        package var from = PeerID.placeholder
        package var peerName = ""
        package var isFolder = false
        /// The first release gives neither a topic nor a sent name.
        package var topic: String?
        package var seq: Int?
        package var id: String?
        package var name: [UInt8] = []
        package var sentName: [UInt8]?
        package var path: [UInt8] = []
        package init() {}
        package mutating func map(_ members: inout Members) {
            members.required("from", &from)
            members.required("peer_name", &peerName)
            members.required("folder", &isFolder)
            members.optional("topic", &topic)
            members.optional("seq", &seq)
            members.optional("id", &id)
            members.bytes("name", &name)
            members.bytes("sent_name", &sentName)
            members.bytes("file", &path)
        }
    }

    package var files: [File] = []
    package var hasMore = false
    package var next: String?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("files", &files)
        members.required("more", &hasMore)
        members.optional("next", &next)
    }
}

package struct FileRemoveParameters: Record {
    package var from = ""
    package var name: [UInt8] = []
    package var seq: Int?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("from", &from, "Its sender")
        members.bytes("name", &name, "The file's name")
        members.optional("seq", &seq, "From file.list, so that a later file of that name is left alone")
    }
}

package struct FileOpenParameters: Record {
    package var file = FileRemoveParameters()
    package var hasDescriptor = false
    package init() {}
    package mutating func map(_ members: inout Members) {
        file.map(&members)
        members.flag(
            Request.descriptorKey, &hasDescriptor, "One end of a socket pair comes with this request")
    }
}

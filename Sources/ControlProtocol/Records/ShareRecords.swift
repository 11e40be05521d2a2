import Model

package struct ShareNameParameters: Record {
    package var name = ""
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("name", &name, "The share's name")
    }
}

package struct ShareBeginParameters: Record {
    package var name = ""
    package var checksAll = false
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("name", &name, "The share's name")
        members.flag("check_all", &checksAll, "Want every file, even one whose size and time are as before")
    }
}

/// A file, a folder or a link. It is a file if it has a size, and a link if it has a target.
package struct EntrySummary: Record, Equatable {
    package static var schemaName: String? { "Entry" }
    package var path: [UInt8] = []
    package var size: Int64?
    package var isExecutable = false
    package var target: [UInt8]?
    package var modifiedSeconds = 0.0
    package var modifiedNanoseconds = 0
    package var digest: String?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.bytes("path", &path, "From the share's folder")
        members.optional("size", &size, "A file's")
        members.flag("executable", &isExecutable)
        members.bytes("target", &target, "A link's")
        members.optional("mtime", &modifiedSeconds, default: 0, "When it was changed, in whole Unix seconds")
        members.optional("mtime_ns", &modifiedNanoseconds, default: 0, "The nanoseconds beyond those")
        members.optional(
            "digest", &digest, "From the daemon, and the same for files that have the same bytes")
    }

    package init(_ entry: ShareEntry) {
        path = entry.pathBytes
        if case .file(let size, let isExecutable) = entry.kind {
            (self.size, self.isExecutable) = (size, isExecutable)
        }
        if case .link(let target) = entry.kind { self.target = target }
        modifiedSeconds = Double(entry.modified.seconds)
        modifiedNanoseconds = entry.modified.nanoseconds
    }

    package func entry() throws(PeerError) -> ShareEntry {
        guard let seconds = Int64(exactly: modifiedSeconds), size == nil || target == nil else {
            throw .invalid(
                "an entry needs whole seconds as its \"mtime\", and cannot have both \"size\" and \"target\"")
        }
        let kind: ShareEntry.Kind =
            size.map { .file(size: $0, isExecutable: isExecutable) } ?? target.map { .link(target: $0) }
            ?? .folder
        return try ShareEntry(
            pathBytes: path, kind: kind,
            modified: FileTime(seconds: seconds, nanoseconds: modifiedNanoseconds))
    }
}

package struct ShareEntries: Record {
    /// In one call or one page.
    package static let maxCount = 1024

    package var entries: [EntrySummary] = []
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required(
            "entries", &entries, "Each folder before what is in it, and names in the order of their bytes")
    }
}

package struct WantedReply: Record {
    package var wanted: [Int] = []
    package init() {}
    package mutating func map(_ members: inout Members) { members.required("wanted", &wanted) }
}

package struct ShareFileParameters: Record {
    package var index = 0
    package var hasDescriptor = false
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("index", &index, "The file's place among the latest entries, from 0")
        members.flag(Request.descriptorKey, &hasDescriptor, "The file's descriptor comes with this request")
    }
}

/// One publisher's newest version of a share.
package struct ShareSummary: Record {
    package static var schemaName: String? { "Share" }
    package var name = ""
    package var from = PeerID.placeholder
    package var peerName = ""
    package var version: Int64 = 0
    /// The same for versions that hold the same.
    package var digest = ""
    package var files = 0
    package var size: Int64 = 0
    package var time = Timestamp(unixMilliseconds: 0)
    /// Only in a list.
    package var mirrors: [MirrorSummary]?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("name", &name)
        members.required("from", &from)
        members.required("peer_name", &peerName)
        members.required("version", &version)
        members.required("digest", &digest)
        members.required("files", &files)
        members.required("size", &size)
        members.required("time", &time)
        members.optional("mirrors", &mirrors)
    }
}

package struct MirrorSummary: Record {
    package var id = PeerID.placeholder
    package var name = ""
    package var version: Int64 = 0
    package var isCurrent = false
    package var state = SessionState.disconnected
    package var time = Timestamp(unixMilliseconds: 0)
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("id", &id)
        members.required("name", &name)
        members.required("version", &version)
        members.required("current", &isCurrent)
        members.required("state", &state)
        members.required("time", &time)
    }
}

package struct ShareReply: Record {
    package var share = ShareSummary()
    /// Only after publishing.
    package var isNew: Bool?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("share", &share)
        members.optional("new", &isNew)
    }
}

package struct ShareListParameters: Record {
    package var name: String?
    package var after = ""
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.optional("name", &name, "Only this share")
        members.optional("after", &after, default: "", "The last page's next")
    }
}

package struct SharesReply: ItemHolder {
    package typealias Item = ShareSummary

    package var shares: [ShareSummary] = []
    package var hasMore = false
    package var next = ""
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("shares", &shares)
        members.required("more", &hasMore)
        members.required("next", &next)
    }
}

package struct ShareOpenParameters: Record {
    package var name = ""
    package var from: String?
    package var timeout: Duration?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("name", &name, "The share's name")
        members.optional("from", &from, "Only this publisher's")
        members.timeout(&timeout)
    }
}

package struct ShareWaitParameters: Record {
    package var name = ""
    package var recipients = RecipientParameters()
    package var timeout: Duration?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("name", &name, "The share's name")
        recipients.map(&members)
        members.timeout(&timeout)
    }
}

package struct ShareProgress: Record {
    package enum Stage: String, JSONChoice, Described { case reading, fetching, writing }

    package var name = ""
    package var stage = Stage.fetching
    package var done: Int64 = 0
    /// Only a fetch knows it.
    package var size: Int64?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("name", &name)
        members.required("stage", &stage)
        members.required("done", &done)
        members.nullable("size", &size)
    }
}

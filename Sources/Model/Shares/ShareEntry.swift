/// A file, a folder or a link in a share.
package struct ShareEntry: Equatable, Sendable {
    package enum Kind: Equatable, Sendable {
        case folder
        case file(size: Int64, isExecutable: Bool)
        case link(target: [UInt8])
    }

    package static let maxDepth = 128
    package static let maxPathBytes = 4095
    /// Of files, and again of folders and links together.
    package static let maxCount = 1_000_000
    private static let slash = UInt8(ascii: "/")

    /// From the share's folder.
    package let path: [FileName]
    package var kind: Kind
    package var modified: FileTime

    package init(path: [FileName], kind: Kind, modified: FileTime) {
        self.path = path
        self.kind = kind
        self.modified = modified
    }

    package init(pathBytes: [UInt8], kind: Kind, modified: FileTime) throws(PeerError) {
        let parts = pathBytes.split(
            separator: Self.slash, maxSplits: Self.maxDepth, omittingEmptySubsequences: false)
        guard pathBytes.count <= Self.maxPathBytes, let path = try? parts.map({ try FileName(Array($0)) })
        else {
            throw .invalid("\"\(pathBytes.prefix(300).escaped)\" is not a plain path inside the folder")
        }
        self.init(path: path, kind: kind, modified: modified)
    }

    package var pathBytes: [UInt8] { Array(path.map(\.bytes).joined(separator: [Self.slash])) }
    package var quoted: String { "\"\(pathBytes.escaped)\"" }

    /// Nil unless it is a file.
    package var size: Int64? { if case .file(let size, _) = kind { size } else { nil } }

    /// Each folder comes just before what is in it, and the names in a folder are in the
    /// order of their bytes.
    package func precedes(_ other: ShareEntry) -> Bool {
        for (ours, theirs) in zip(path, other.path) where ours != theirs {
            return ours.bytes.lexicographicallyPrecedes(theirs.bytes)
        }
        return path.count < other.path.count
    }

    /// A link may climb only at its start, through real folders. After a name, which may be another link,
    /// `..` could lead anywhere.
    package var leadsOut: Bool {
        guard case .link(let target) = kind else { return false }
        guard (1...Self.maxPathBytes).contains(target.count), target[0] != Self.slash, !target.contains(0)
        else { return true }
        let steps = target.split(separator: Self.slash).filter { $0 != [46] }
        let climb = steps.prefix { $0 == [46, 46] }.count
        return climb >= path.count || steps.dropFirst(climb).contains([46, 46])
    }
}

/// Takes a share's entries in order, and refuses any that could be written outside its folder,
/// twice, or through a link.
package struct ShareOutline: Sendable {
    package private(set) var files = 0
    private var others = 0
    private var last = ShareEntry(path: [], kind: .folder, modified: FileTime(seconds: 0))

    package init() {}

    package mutating func admit(_ entry: ShareEntry) throws(PeerError) {
        let depth = entry.path.count
        guard (1...ShareEntry.maxDepth).contains(depth),
            entry.path.reduce(depth - 1, { $0 + $1.bytes.count }) <= ShareEntry.maxPathBytes
        else {
            throw PeerError(
                .tooLarge,
                "\(entry.quoted) is over \(ShareEntry.maxDepth) deep or \(ShareEntry.maxPathBytes) bytes long"
            )
        }
        guard last.precedes(entry) else {
            throw .invalid("\(entry.quoted) is out of order, or is listed twice")
        }
        guard last.path.starts(with: entry.path.dropLast()), last.path.count >= depth || last.kind == .folder
        else {
            throw .invalid("\(entry.quoted) is not in a folder that is listed before it")
        }
        guard !entry.leadsOut else { throw .invalid("the link \(entry.quoted) leads out of the folder") }
        if entry.size == nil { others += 1 } else { files += 1 }
        guard max(files, others) <= ShareEntry.maxCount else {
            throw PeerError(
                .tooLarge, "a share holds up to \(ShareEntry.maxCount) files, and as many folders and links")
        }
        last = entry
    }
}

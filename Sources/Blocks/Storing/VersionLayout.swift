import Linux
import Model

/// Fills in a version's table, part by part. Each part can be listed once the one before it is in the store.
struct VersionLayout: Sendable {
    private enum Part { case root, manifest, files, end }

    let version: ShareVersion
    private(set) var table: BlockTable
    private var next = Part.root

    init(of version: ShareVersion, in store: ShareStore) throws(SystemError) {
        self.version = version
        table = try store.table(of: version.id, isWritable: true)
    }

    /// Returns the numbers of the next part's blocks, or nil after the last. A `PeerError` says
    /// that the version is bad.
    mutating func extend(from contents: inout ContentFolder) throws -> Range<Int>? {
        let start = table.end
        switch next {
        case .root:
            try table.append(version.root(), limit: version.blocks)
            next = .manifest
        case .manifest:
            try table.append(contents.manifestContent(of: version), limit: version.blocks)
            next = .files
        case .files:
            var reader = try contents.manifest(of: version)
            var bytes: Int64 = 0
            while let (_, content) = try reader.next() {
                try table.append(content, limit: version.blocks)
                bytes += content.size
            }
            guard (table.end, reader.outline.files, bytes) == (version.blocks, version.files, version.bytes)
            else {
                throw PeerError.invalid("its manifest does not add up to its size")
            }
            next = .end
        case .end: return nil
        }
        try table.flush()
        return start..<table.end
    }
}

extension PeerError {
    static var damaged: PeerError {
        PeerError(.checksumMismatch, "this daemon's copy of the share is damaged")
    }
}

extension ContentFolder {
    fileprivate mutating func manifestContent(of version: ShareVersion) throws -> Content {
        var list: [UInt8]?
        try version.root().forEachBlock { list = try read($0) }
        guard let list else { throw PeerError.damaged }
        return try Content(list: list)
    }

    /// The manifest is checked against its hashes first.
    mutating func manifest(of version: ShareVersion) throws -> ManifestReader {
        let content = try manifestContent(of: version)
        guard try isIntact(content), let file = try open(whole: content) else { throw PeerError.damaged }
        return try ManifestReader(file)
    }
}

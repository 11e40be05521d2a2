import Linux
import Model

/// Goes through a folder's entries, in a share's order.
struct ShareWalk {
    private(set) var skipped = Remarks()
    private var refused = Remarks()
    private var outline = ShareOutline()
    private let root: FilePath
    private let skipsLinks: Bool
    private let skipOption: String

    init(_ root: FilePath, skipsLinks: Bool, skipOption: String, visit: (ShareEntry) -> Void)
        throws(PeerError)
    {
        self.root = root
        self.skipsLinks = skipsLinks
        self.skipOption = skipOption
        let folder: Directory
        do { folder = try Directory(root) } catch {
            throw PeerError(.unsendable, "\(root.quoted) cannot be shared: \(error.cause)")
        }
        try descend(into: folder, at: [], visit: visit)
        guard refused.count == 0 else { throw PeerError(.unsendable, refused.lines.joined(separator: "; ")) }
    }

    private mutating func descend(into folder: Directory, at path: [FileName], visit: (ShareEntry) -> Void)
        throws(PeerError)
    {
        var names: [FileName]
        do { names = try folder.names(limit: 2 * ShareEntry.maxCount + 1) } catch {
            return refuse(path, "cannot be read: \(error.cause)")
        }
        names.sort { $0.bytes.lexicographicallyPrecedes($1.bytes) }
        for name in names {
            let path = path + [name]
            var inner: Directory?
            let entry: ShareEntry?
            do {
                entry = try Self.entry(name, in: folder, at: path)
                if entry?.kind == .folder { inner = try folder.directory(name) }
            } catch {
                refuse(path, "cannot be read: \(error.cause)")
                continue
            }
            guard let entry, !entry.leadsOut else {
                let problem = entry == nil ? "is a special file" : "is a link that may lead out of the folder"
                if skipsLinks {
                    skipped.add("\(quoted(path)), which \(problem)")
                } else {
                    refuse(path, "\(problem); give \(skipOption)")
                }
                continue
            }
            try outline.admit(entry)
            visit(entry)
            if let inner { try descend(into: inner, at: path, visit: visit) }
        }
    }

    /// Nil for a special file.
    private static func entry(_ name: FileName, in folder: Directory, at path: [FileName]) throws(SystemError)
        -> ShareEntry?
    {
        let status = try folder.status(of: name)
        if status.isLink {
            return ShareEntry(
                path: path, kind: .link(target: try folder.target(of: name)), modified: FileTime(seconds: 0))
        }
        guard status.isRegular || status.isDirectory else { return nil }
        return ShareEntry(
            path: path,
            kind: status.isRegular ? .file(size: status.size, isExecutable: status.isExecutable) : .folder,
            modified: status.modified)
    }

    private func quoted(_ path: [FileName]) -> String { path.reduce(root) { $0.appending($1.bytes) }.quoted }

    private mutating func refuse(_ path: [FileName], _ problem: String) {
        refused.add("\(quoted(path)) \(problem)")
    }
}

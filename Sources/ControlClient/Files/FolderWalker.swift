import Glibc
import Linux
import Model

/// Lists a folder, and finds all that cannot be sent before any of it is.
struct FolderWalker {
    /// The first few sentences about entries, and how many there were.
    struct Remarks {
        private static let maxKept = 10
        private var kept: [String] = []
        private(set) var count = 0

        mutating func add(_ sentence: String) {
            count += 1
            if count <= Self.maxKept { kept.append(sentence) }
        }

        var lines: [String] { kept + (count > kept.count ? ["\(count - kept.count) more like these"] : []) }
    }

    // What a receiver unpacks.
    private static let maxPathBytes = 4095
    private static let maxDepth = 128
    /// A few links can make a small folder as good as endless.
    private static let maxLinkedEntries = 1_000_000

    private(set) var listing: FolderListing
    private(set) var refused = Remarks()
    private(set) var skipped = Remarks()
    private let root: Directory
    private let rules: SendRules
    private var ancestors: [FileStamp.Identity] = []
    private var linkedEntries = 0

    init(walking path: FilePath, rules: SendRules) throws {
        (root, listing, self.rules) = (try Directory(path), FolderListing(root: path), rules)
        let stamp = try root.descriptor.stamp()
        try listing.append(.init(path: FilePath(Array("./".utf8)), stamp: stamp))
        try descend(into: FilePath([]), stamp, isLinked: false)
    }

    /// No directory stays open while its entries are visited.
    private mutating func descend(into folder: FilePath, _ stamp: FileStamp, isLinked: Bool) throws(PeerError)
    {
        var names: [[UInt8]]
        do { names = try Directory(folder, in: root).names().map(\.bytes) } catch {
            return refuse(folder, "cannot be read: \(error.cause)")
        }
        names.sort { one, other in
            let order = memcmp(one, other, min(one.count, other.count))
            return order == 0 ? one.count < other.count : order < 0
        }
        ancestors.append(stamp.identity)
        for name in names { try visit(folder.appending(name), isLinked: isLinked) }
        ancestors.removeLast()
    }

    private mutating func visit(_ path: FilePath, isLinked: Bool) throws(PeerError) {
        if isLinked { linkedEntries += 1 }
        guard linkedEntries <= Self.maxLinkedEntries else {
            throw PeerError(
                .unsendable,
                "the links in \(listing.root.quoted) lead to over \(Self.maxLinkedEntries) entries")
        }
        guard path.bytes.count <= Self.maxPathBytes, ancestors.count <= Self.maxDepth else {
            return refuse(path, "is over \(Self.maxDepth) deep or \(Self.maxPathBytes) bytes long")
        }
        var stamp: FileStamp
        do { stamp = try path.stamp(in: root, followingLinks: false) } catch {
            return refuse(path, "cannot be read: \(error.cause)")
        }
        let isLink = stamp.isLink
        if isLink {
            guard rules.followsLinks else {
                return pass(path, "is a link", alternative: rules.wording.followLinks)
            }
            do { stamp = try path.stamp(in: root) } catch {
                return pass(path, "is a link that cannot be followed (\(error.cause))")
            }
        }
        if stamp.status.isDirectory {
            guard !ancestors.contains(stamp.identity) else {
                return pass(path, "leads back to a folder that holds it")
            }
            try listing.append(.init(path: path, stamp: stamp))
            return try descend(into: path, stamp, isLinked: isLinked || isLink)
        }
        guard stamp.status.isRegular else { return pass(path, "is a special file") }
        do { try path.checkReadable(in: root) } catch {
            return refuse(path, "cannot be read: \(error.cause)")
        }
        try listing.append(.init(path: path, stamp: stamp))
    }

    private mutating func pass(_ path: FilePath, _ problem: String, alternative: String? = nil) {
        let options = [alternative, rules.wording.skipLinks].compactMap { $0 }.joined(separator: " or ")
        guard rules.skipsLinks else { return refuse(path, "\(problem); give \(options)") }
        skipped.add("\(listing.root.appending(path.bytes).quoted), which \(problem)")
    }

    private mutating func refuse(_ path: FilePath, _ problem: String) {
        refused.add("\(listing.root.appending(path.bytes).quoted) \(problem)")
    }
}

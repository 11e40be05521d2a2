import Glibc
import Linux
import Model

/// Lists a folder, and finds all that cannot be sent before any of it is.
struct FolderWalker {
    // What a receiver unpacks.
    private static let maxPathBytes = 4095
    private static let maxDepth = 128
    /// A few links can make a small folder as good as endless.
    private static let maxLinkedEntries = 1_000_000
    /// An archive states each size first, so files whose listed size is wrong are read into memory.
    private static let maxSnapshotBytes = 64 << 20

    private(set) var listing: FolderListing
    private(set) var refused = Remarks()
    private(set) var skipped = Remarks()
    private let root: Directory
    private let rules: SendRules
    private var ancestors: [FileStamp.Identity] = []
    private var linkedEntries = 0
    private var snapshotBytes = 0
    /// The devices whose sizes need no checking.
    private var nativeDevices: Set<UInt64> = []

    init(walking path: FilePath, rules: SendRules) throws {
        (root, listing, self.rules) = (try Directory(path), FolderListing(root: path), rules)
        let stamp = try root.descriptor.stamp()
        try listing.append(.init(path: FilePath(Array("./".utf8)), stamp: stamp))
        try descend(into: FilePath([]), isLinked: false)
    }

    /// Only the directories above an entry stay open, so that they keep their identities.
    private mutating func descend(into folder: FilePath, isLinked: Bool) throws(PeerError) {
        var names: [[UInt8]]
        let directory: Directory
        do {
            directory = try Directory(folder, in: root)
            names = try directory.names().map(\.bytes)
            let identity = try directory.descriptor.stamp().identity
            if try directory.descriptor.isOnNativeFileSystem() { nativeDevices.insert(identity.device) }
            ancestors.append(identity)
        } catch {
            return refuse(folder, "cannot be read: \(error.cause)")
        }
        defer { withExtendedLifetime(directory) {} }
        names.sort { one, other in
            let order = memcmp(one, other, min(one.count, other.count))
            return order == 0 ? one.count < other.count : order < 0
        }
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
            // Some disks give every folder one number, so only a link is suspected of making a loop.
            guard !(isLink || isLinked) || !ancestors.contains(stamp.identity) else {
                return pass(path, "leads back to a folder that holds it")
            }
            try listing.append(.init(path: path, stamp: stamp))
            return try descend(into: path, isLinked: isLinked || isLink)
        }
        guard stamp.status.isRegular else { return pass(path, "is a special file") }
        var entry = FolderListing.Entry(path: path, stamp: stamp)
        do { try examine(&entry) } catch {
            guard error.code == EFBIG else { return refuse(path, "cannot be read: \(error.cause)") }
            return refuse(path, "is listed with a wrong size, and is too large to hold; send it by itself")
        }
        try listing.append(entry)
    }

    /// Opens a file only if its disk may list a wrong size, or it may have holes.
    private mutating func examine(_ entry: inout FolderListing.Entry) throws(SystemError) {
        let status = entry.stamp.status
        guard status.usesLessThanItsSize || !nativeDevices.contains(entry.stamp.identity.device) else {
            return try entry.path.checkReadable(in: root)
        }
        let file = try entry.path.open(flags: O_RDONLY | O_NONBLOCK, in: root)
        guard try !file.isTrueToSize(status) else {
            if try file.hasHoles(status) { listing.hasHoles = true }
            return
        }
        var content: [UInt8] = []
        while case let bytes = try file.read(upTo: 64 << 10, at: Int64(content.count)), !bytes.isEmpty {
            content += bytes
            guard snapshotBytes + content.count <= Self.maxSnapshotBytes else {
                throw SystemError("read \(entry.path)", code: EFBIG)
            }
        }
        snapshotBytes += content.count
        entry.snapshot = content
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

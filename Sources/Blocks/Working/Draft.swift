import Disk
import Glibc
import Linux
import Model

/// Makes the next version of a share from a client's list and its files. Every call blocks.
package struct Draft: Sendable {
    private typealias Item = (entry: ShareEntry, content: Content?)

    private static let flushBytes = 256 << 10
    private static let tooLarge = PeerError(
        .tooLarge, "the folder is too large for one share; publish it as several")

    private let store: ShareStore
    private let meter: WorkMeter
    private let checksAll: Bool
    private let sync: FolderSync
    private let manifestFile: FileDescriptor
    private var importer: Importer
    private var previous: ManifestReader?
    /// The first entry of the previous version that the list has not passed.
    private var upcoming: (entry: ShareEntry, content: Content)?
    private var outline = ShareOutline()
    /// The latest entries. Those that have no content await their files.
    private var batch: [Item] = []
    private var manifest = [Manifest.format]
    private var manifestBytes: Int64 = 0
    private var blocks = 0
    private var bytes: Int64 = 0
    /// The fewest blocks that the files listed so far can have.
    private var leastBlocks: Int64 = 0

    /// A file that has the size and the time that it had in `previous` is not read, unless it `checksAll`.
    package init(
        in store: ShareStore, after previous: ShareVersion?, whole: [[UInt8]], checksAll: Bool,
        meter: WorkMeter
    ) throws {
        try store.prepare()
        var contents = try store.contents()
        self.store = store
        self.meter = meter
        self.checksAll = checksAll
        sync = try FolderSync(for: contents.directory)
        manifestFile = try store.folder().file(ShareStore.draftName, flags: O_RDWR | O_CREAT | O_TRUNC)
        importer = try Importer(
            into: store, believing: store.contentKeys(of: whole), checksAll: checksAll, sync: sync)
        // With its manifest damaged, every file is read again.
        self.previous = previous.flatMap { try? contents.manifest(of: $0) }
        upcoming = try self.previous?.next()
    }

    /// Returns the places among `entries` of the files that must be `put` before anything else.
    package mutating func add(_ entries: [ShareEntry]) throws -> [Int] {
        try finishBatch()
        for entry in entries {
            try outline.admit(entry)
            try admitSize(of: entry)
            batch.append((entry, entry.size == nil ? Content() : try unchangedContent(of: entry)))
        }
        return batch.indices.filter { batch[$0].content == nil }
    }

    package mutating func put(_ file: FileDescriptor, at place: Int) throws {
        guard batch.indices.contains(place), batch[place].content == nil else {
            throw PeerError.invalid("no file is wanted at the index \(place)")
        }
        let entry = batch[place].entry
        let before = try file.status()
        guard before.isRegular else {
            throw PeerError.invalid("the descriptor for \(entry.quoted) is no regular file's")
        }
        let changed = PeerError(
            .sourceChanged, "\(entry.quoted) changed while it was being read; publish again")
        let isSized = try file.isTrueToSize(before)
        guard !isSized || Self.isAsListed(before, entry) else { throw changed }
        let content: Content
        do {
            content = try importer.take(
                file, cutBy: .forFiles, upTo: isSized ? before.size : .max, meter: meter)
        } catch let error as SystemError {
            throw SystemError("\(error.operation) for \(entry.quoted)", code: error.code)
        }
        let after = try file.status()
        guard
            !isSized
                || (content.size, after.size, after.modified) == (before.size, before.size, before.modified)
        else { throw changed }
        batch[place].content = content
    }

    /// When this returns, the version is whole on the disk.
    package mutating func commit() throws -> ShareVersion {
        try finishBatch()
        try flushManifest()
        let listing = try importer.take(manifestFile, cutBy: .forManifests, upTo: .max, meter: WorkMeter())
        let total = 1 + listing.blockCount + blocks
        guard listing.list.count <= Content.maxBlockBytes, total <= ShareVersion.maxBlocks else {
            throw Self.tooLarge
        }
        var root = Content()
        root.append(listing.list[...])
        var contents = try store.contents()
        try root.forEachBlock { try contents.write(listing.list[...], as: $0, sync: sync) }
        let version = try ShareVersion(root: root, blocks: total, files: outline.files, bytes: bytes)
        var layout = try VersionLayout(of: version, in: store)
        while try layout.extend(from: &contents) != nil {}
        try store.markWhole(version, table: layout.table, sync: sync)
        try store.folder().remove(ShareStore.draftName)
        return version
    }

    /// Inlined into `put`, this crashes Swift 6.3's optimizer in the fuzzer's build.
    @inline(never)
    private static func isAsListed(_ status: FileStatus, _ entry: ShareEntry) -> Bool {
        status.size == entry.size && status.modified == entry.modified
    }

    /// Refuses, before it is read, what would not fit even in blocks of the largest size.
    private mutating func admitSize(of entry: ShareEntry) throws(PeerError) {
        let blocks = max(0, entry.size ?? 0) / Int64(Chunker.forFiles.maxBytes)
        guard blocks <= Content.maxBlocks else {
            throw PeerError(
                .tooLarge, "\(entry.quoted) is too large; a file in a share may have about 128 GiB")
        }
        leastBlocks += blocks
        guard leastBlocks <= ShareVersion.maxBlocks else { throw Self.tooLarge }
    }

    private mutating func unchangedContent(of entry: ShareEntry) throws -> Content? {
        while upcoming?.entry.precedes(entry) == true { upcoming = try previous?.next() }
        guard !checksAll, let (old, content) = upcoming, old.path == entry.path,
            (old.size, old.modified) == (entry.size, entry.modified),
            try content.size == 0 || importer.has(content)
        else { return nil }
        return content
    }

    private mutating func finishBatch() throws {
        for (entry, content) in batch {
            guard let content else {
                throw PeerError.invalid("\(entry.quoted) is wanted, and has not been put")
            }
            Manifest.encode(entry, content: content, to: &manifest)
            blocks += content.blockCount
            bytes += content.size
            if manifest.count >= Self.flushBytes { try flushManifest() }
        }
        batch = []
    }

    private mutating func flushManifest() throws {
        try manifestFile.requireRoom(for: Int64(manifest.count))
        try manifestFile.write(manifest[...], at: manifestBytes)
        manifestBytes += Int64(manifest.count)
        manifest = []
    }
}

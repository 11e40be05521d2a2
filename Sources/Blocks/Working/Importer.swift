import Disk
import Glibc
import Linux
import Model

/// Cuts files into blocks, and puts their contents in the store.
struct Importer: Sendable {
    private static let bufferBytes = 2 << 20
    /// A smaller file takes as much room as a reflink would.
    private static let leastCloneBytes = 4096

    private let folder: Directory
    private let believed: KeySet
    private let checksAll: Bool
    private let sync: FolderSync
    private var contents: ContentFolder
    private var buffer = [UInt8](repeating: 0, count: bufferBytes)

    /// A content whose key is `believed` is not stored again. If it `checksAll`, that
    /// content is read to be sure.
    init(into store: ShareStore, believing believed: KeySet, checksAll: Bool, sync: FolderSync) throws {
        folder = try store.folder()
        contents = try store.contents()
        self.believed = believed
        self.checksAll = checksAll
        self.sync = sync
    }

    func has(_ content: Content) throws(SystemError) -> Bool {
        let digest = content.digest
        return believed.contains(digest.key) ? try contents.has(digest, size: content.size) : false
    }

    /// It stops soon after `limit` bytes, for a file that keeps growing.
    mutating func take(_ source: FileDescriptor, cutBy chunker: Chunker, upTo limit: Int64, meter: WorkMeter)
        throws -> Content
    {
        var content = Content()
        var copy: FileDescriptor?
        var isClone = false
        var filled = 0
        while true {
            filled += try (isClone ? copy ?? source : source).fill(
                &buffer, from: filled, at: content.size + Int64(filled))
            let isLast = filled < buffer.count || content.size > limit
            if content.size == 0, !isLast, copy == nil {
                // From a reflink on, the bytes are read from that, which cannot change.
                (copy, isClone) = try startCopy(of: source)
                if isClone {
                    filled = 0
                    continue
                }
            }
            let offset = content.size
            let used = try cut(filled, by: chunker, isLast: isLast, into: &content)
            try meter.advance(by: used)
            if isLast, try content.size == 0 || isStored(content) { break }
            if copy == nil {
                (copy, isClone) = try startCopy(of: filled >= Self.leastCloneBytes ? source : nil)
                // A reflink that was made after the reading may have other bytes.
                if isClone, try copy?.read(filled + 1, at: 0)[...] != buffer[..<filled] {
                    (copy, isClone) = try startCopy(of: nil)
                }
            }
            guard let copy else { break }
            if !isClone {
                try copy.requireRoom(for: Int64(used))
                try copy.writeLeavingHoles(buffer[..<used], at: offset, isBlank: true)
            }
            if isLast {
                try copy.set(size: content.size)
                try sync.finished(copy)
                try folder.replace(
                    ContentFolder.name(of: content.digest), in: contents.directory,
                    with: ShareStore.incomingName)
                contents = ContentFolder(contents.directory)
                return content
            }
            buffer.replaceSubrange(0..<filled - used, with: Array(buffer[used..<filled]))
            filled -= used
        }
        if copy != nil { try folder.remove(ShareStore.incomingName) }
        return content
    }

    /// Returns how many bytes of the buffer have gone into blocks.
    private func cut(_ filled: Int, by chunker: Chunker, isLast: Bool, into content: inout Content)
        throws(PeerError) -> Int
    {
        var used = 0
        while filled - used >= (isLast ? 1 : chunker.maxBytes) {
            let size = chunker.firstBlockSize(of: buffer[used..<filled])
            content.append(buffer[used..<used + size])
            used += size
        }
        guard content.blockCount <= Content.maxBlocks else {
            throw PeerError(
                .tooLarge, "a file in a share may have \(Content.maxBlocks) blocks, which is about 128 GiB")
        }
        return used
    }

    private mutating func isStored(_ content: Content) throws(SystemError) -> Bool {
        guard try has(content) else { return false }
        return checksAll ? try contents.isIntact(content) : true
    }

    private func startCopy(of source: FileDescriptor?) throws(SystemError) -> (FileDescriptor?, isClone: Bool)
    {
        let copy = try folder.file(ShareStore.incomingName, flags: O_RDWR | O_CREAT | O_TRUNC)
        return (copy, source.map(copy.clone) == true)
    }
}

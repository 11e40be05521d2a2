import Linux
import Model

/// All that a folder held when it was walked, in the order of its archive.
struct FolderListing {
    struct Entry {
        /// Relative to the folder, and `./` for the folder itself.
        let path: FilePath
        let stamp: FileStamp

        var header: TarHeader {
            let status = stamp.status
            return TarHeader(
                path: path.bytes, isFolder: status.isDirectory, isExecutable: status.isExecutable,
                size: status.isDirectory ? 0 : status.size, modified: status.modified)
        }
    }

    /// Two empty blocks end an archive.
    static let trailerBytes = 2 * TarHeader.blockBytes

    let root: FilePath
    private(set) var entries: [Entry] = []
    private(set) var archiveBytes = Int64(trailerBytes)
    /// FNV-1a. It guards against accidents, and whoever could forge it could change the files anyway.
    private var digest: UInt64 = 0xCBF2_9CE4_8422_2325

    init(root: FilePath) { self.root = root }

    /// Changes whenever the archive would, so that a transfer never resumes from another's bytes.
    var version: String { Nonce(digest).description }

    mutating func append(_ entry: Entry) throws(PeerError) {
        let header = entry.header
        guard header.size < Int64.max / 2 - archiveBytes else {
            throw PeerError(.tooLarge, "\(root.quoted) holds more than any disk could")
        }
        entries.append(entry)
        archiveBytes += header.memberBytes
        let (modified, changed) = (header.modified, entry.stamp.changed)
        let numbers = (
            header.size, modified.seconds, modified.nanoseconds, changed.seconds, changed.nanoseconds,
            entry.stamp.identity.inode
        )
        entry.path.bytes.withUnsafeBytes { mix($0) }
        withUnsafeBytes(of: numbers) { mix($0) }
    }

    private mutating func mix(_ bytes: UnsafeRawBufferPointer) {
        guard let start = bytes.baseAddress?.assumingMemoryBound(to: UInt8.self) else { return }
        let count = bytes.count
        var index = 0
        while index < count {
            digest = (digest ^ UInt64(start[index])) &* 0x100_0000_01B3
            index += 1
        }
    }
}

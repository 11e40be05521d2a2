import Linux
import Model

/// All that a folder held when it was walked, in the order of its archive.
struct FolderListing {
    struct Entry {
        /// Relative to the folder, and `./` for the folder itself.
        let path: FilePath
        let stamp: FileStamp
        /// The content of a file whose listed size is wrong, which may read differently each time.
        var snapshot: [UInt8]?

        var header: TarHeader {
            let status = stamp.status
            return TarHeader(
                path: path.bytes, isFolder: status.isDirectory, isExecutable: status.isExecutable,
                size: status.isDirectory ? 0 : snapshot.map { Int64($0.count) } ?? status.size,
                modified: status.modified)
        }
    }

    /// Two empty blocks end an archive.
    static let trailerBytes = 2 * TarHeader.blockBytes

    let root: FilePath
    var hasHoles = false
    private(set) var entries: [Entry] = []
    private(set) var archiveBytes = Int64(trailerBytes)
    private var digest = Digest()

    init(root: FilePath) { self.root = root }

    /// Changes whenever the archive would, so that a transfer never resumes from another's bytes.
    var version: String { digest.text }

    mutating func append(_ entry: Entry) throws(PeerError) {
        let header = entry.header
        guard header.size < Int64.max / 2 - archiveBytes else {
            throw PeerError(.tooLarge, "\(root.quoted) holds more than any disk could")
        }
        entries.append(entry)
        archiveBytes += header.memberBytes
        let (modified, changed) = (header.modified, entry.stamp.changed)
        digest.add(entry.path.bytes + (entry.snapshot ?? []))
        digest.add(
            header.size, modified.seconds, Int64(modified.nanoseconds), changed.seconds,
            Int64(changed.nanoseconds))
    }
}

import Glibc
import Linux
import Model

/// Reads a listed folder as a tar archive, a piece at a time.
///
/// If a file differs from the listing it fails before the archive's last bytes, so no receiver keeps it.
/// Nothing stays open between two pieces, so the folder's drive may be mounted anew meanwhile.
final class FolderArchive {
    private static let pieceBytes = 256 << 10

    private let listing: FolderListing
    private var index = 0
    /// How much has been read of the entry at `index`, once its header is out.
    private var offset: Int64?
    private var hasEnded = false

    init(_ listing: FolderListing) { self.listing = listing }

    /// Empty at the end.
    func next() throws(PeerError) -> [UInt8] {
        guard !hasEnded else { return [] }
        let root: Directory
        do { root = try Directory(listing.root) } catch { throw failure(error, reading: listing.entries[0]) }
        guard index < listing.entries.count else { return try finish(in: root) }
        var piece: [UInt8] = []
        piece.reserveCapacity(Self.pieceBytes + (16 << 10))
        while piece.count < Self.pieceBytes, index < listing.entries.count {
            let entry = listing.entries[index]
            do {
                if try advance(through: entry, in: root, into: &piece) { continue }
            } catch {
                throw failure(error, reading: entry)
            }
            throw change(to: entry)
        }
        return piece
    }

    /// False if the file has changed.
    private func advance(through entry: FolderListing.Entry, in root: Directory, into piece: inout [UInt8])
        throws(SystemError) -> Bool
    {
        let header = entry.header
        if offset == nil { header.append(to: &piece) }
        var end = offset ?? 0
        let count = Int(min(header.size - end, Int64(Self.pieceBytes)))
        if let snapshot = entry.snapshot {
            piece += snapshot.dropFirst(Int(end)).prefix(count)
            end += Int64(count)
        } else if count > 0 {
            // Non-blocking, in case a pipe has taken its place.
            let file = try entry.path.open(flags: O_RDONLY | O_NONBLOCK, in: root)
            guard try file.stamp().isUnchanged(since: entry.stamp) else { return false }
            let bytes = try file.read(upTo: count, at: end)
            guard !bytes.isEmpty else { return false }
            piece += bytes
            end += Int64(bytes.count)
        }
        offset = end
        guard end == header.size else { return true }
        piece += [UInt8](repeating: 0, count: TarHeader.padding(after: end))
        offset = nil
        index += 1
        return true
    }

    private func finish(in root: Directory) throws(PeerError) -> [UInt8] {
        for entry in listing.entries where entry.stamp.status.isRegular && entry.snapshot == nil {
            let stamp: FileStamp
            do { stamp = try entry.path.stamp(in: root) } catch { throw failure(error, reading: entry) }
            guard stamp.isUnchanged(since: entry.stamp) else { throw change(to: entry) }
        }
        hasEnded = true
        return [UInt8](repeating: 0, count: FolderListing.trailerBytes)
    }

    private func failure(_ error: SystemError, reading entry: FolderListing.Entry) -> PeerError {
        error.code == ENOENT
            ? change(to: entry) : PeerError(.systemError, "cannot read \(title(of: entry)): \(error.cause)")
    }

    private func title(of entry: FolderListing.Entry) -> String {
        listing.root.appending(entry.path.bytes).quoted
    }

    private func change(to entry: FolderListing.Entry) -> PeerError {
        PeerError("source_changed", "\(title(of: entry)) changed while it was being sent; send it again")
    }
}

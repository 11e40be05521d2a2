import Glibc
import Linux
import Model

/// Reads a listed folder as a tar archive, a piece at a time and with one file open.
/// If a file differs from the listing it fails before the archive's last bytes, so no receiver keeps it.
final class FolderArchive {
    private static let pieceBytes = 256 << 10

    private let listing: FolderListing
    private let root: Directory
    private var index = 0
    /// The entry at `index`, once its header is out.
    private var reading: (file: FileDescriptor, offset: Int64)?
    private var hasEnded = false

    init(_ listing: FolderListing) throws(SystemError) {
        (self.listing, root) = (listing, try Directory(listing.root))
    }

    /// Empty at the end.
    func next() throws(PeerError) -> [UInt8] {
        guard index < listing.entries.count else { return try finish() }
        var piece: [UInt8] = []
        piece.reserveCapacity(Self.pieceBytes + (16 << 10))
        while piece.count < Self.pieceBytes, index < listing.entries.count {
            let entry = listing.entries[index]
            do {
                if try advance(through: entry, into: &piece) { continue }
            } catch {
                guard error.code == ENOENT else {
                    throw PeerError(.systemError, "cannot read \(title(of: entry)): \(error.cause)")
                }
            }
            throw change(to: entry)
        }
        return piece
    }

    /// False if the file has changed.
    private func advance(through entry: FolderListing.Entry, into piece: inout [UInt8]) throws(SystemError)
        -> Bool
    {
        guard let (file, offset) = reading else {
            let header = entry.header
            header.append(to: &piece)
            guard header.size > 0 else {
                index += 1
                return true
            }
            // Non-blocking, in case a pipe has taken its place.
            let file = try entry.path.open(flags: O_RDONLY | O_NONBLOCK, in: root)
            reading = (file, 0)
            return try file.stamp() == entry.stamp
        }
        let size = entry.stamp.status.size
        let bytes = try file.read(
            upTo: Int(min(size - offset, Int64(Self.pieceBytes - piece.count))), at: offset)
        piece += bytes
        reading = (file, offset + Int64(bytes.count))
        if reading?.offset == size {
            piece += [UInt8](repeating: 0, count: TarHeader.padding(after: size))
            (reading, index) = (nil, index + 1)
        }
        return try file.stamp() == entry.stamp && !bytes.isEmpty
    }

    private func finish() throws(PeerError) -> [UInt8] {
        guard !hasEnded else { return [] }
        for entry in listing.entries where entry.stamp.status.isRegular {
            guard (try? entry.path.stamp(in: root)) == entry.stamp else { throw change(to: entry) }
        }
        hasEnded = true
        return [UInt8](repeating: 0, count: FolderListing.trailerBytes)
    }

    private func title(of entry: FolderListing.Entry) -> String {
        listing.root.appending(entry.path.bytes).quoted
    }

    private func change(to entry: FolderListing.Entry) -> PeerError {
        PeerError("source_changed", "\(title(of: entry)) changed while it was being sent; send it again")
    }
}

import Glibc
import Linux
import Model

/// A folder that is arriving, which is unpacked as it comes. Its archive is kept only to resume from, and so
/// only while the disk has room to spare. Every call blocks.
package struct PartialFolder: Sendable {
    /// A file of one byte has two blocks of 512 bytes in the archive, and takes one of 4,096 on the disk.
    private static let greatestGrowth: Int64 = 4

    private var archive: FileDescriptor?
    private let root: Directory
    private var unpacker: Unpacker
    private var missingBytes: Int64
    private let isResumed: Bool
    private let leavesHoles: Bool

    init(archive: PartialFile, size: Int64?, into root: Directory, leavingHoles: Bool) throws(SystemError) {
        // What has no size cannot be recognised when it is sent again.
        self.archive = size == nil ? nil : archive.file
        self.root = root
        unpacker = try Unpacker(size: size, into: root, leavingHoles: leavingHoles)
        missingBytes = (size ?? 0) - archive.existingBytes
        isResumed = archive.existingBytes > 0
        leavesHoles = leavingHoles
    }

    /// The memory taken by what it has been given and has yet to unpack.
    package var heldBytes: Int { unpacker.heldBytes }

    /// Takes bytes that were read from the archive that an earlier attempt left.
    package mutating func replay(_ bytes: [UInt8]) { unpacker.add(bytes[...]) }

    package mutating func append(_ pieces: [ArraySlice<UInt8>]) throws {
        let count = Int64(pieces.reduce(0) { $0 + $1.count })
        if try archive != nil && !keep(pieces, count: count) { try archive.take()?.set(size: 0) }
        // An offer gives only the archive's size, so what the files need is judged by those that have come.
        if archive == nil, missingBytes > 0, let share = unpacker.contentShare {
            try root.descriptor.requireRoom(for: Int64(Double(missingBytes) * share))
        }
        missingBytes -= count
        for piece in pieces { unpacker.add(piece) }
    }

    /// Adds them to the archive. False if the disk has no room for that, or no file of that size.
    private func keep(_ pieces: [ArraySlice<UInt8>], count: Int64) throws -> Bool {
        guard let archive, try archive.hasRoom(for: 2 * missingBytes + Self.greatestGrowth * count) else {
            return false
        }
        do throws(SystemError) {
            for piece in pieces { try archive.writeAtEnd(piece, leavingHoles: leavesHoles) }
        } catch {
            guard [ENOSPC, EDQUOT, EFBIG].contains(error.code) else { throw error }
            return false
        }
        return true
    }

    package mutating func endInput() { unpacker.endInput() }

    /// False once it has unpacked all that it was given. After `endInput`, that is also synced.
    package mutating func step() throws -> Bool {
        do {
            return try unpacker.step()
        } catch let error as PeerError where error.name == .invalidArchive && isResumed {
            // The disk may be at fault, and not the sender, who then starts again from nothing.
            throw PeerError(.checksumMismatch, "what was left of the folder's archive is damaged")
        }
    }
}

import Linux
import Model

extension FileDescriptor {
    /// Files must leave a reserve free, so that the inbox and the rest of the machine go on working.
    func hasRoom(for bytes: Int64) throws -> Bool {
        try space().map { free, total in free - min(64 << 20, total / 20) >= bytes } ?? true
    }

    package func requireRoom(for bytes: Int64) throws {
        guard try !hasRoom(for: bytes) else { return }
        throw PeerError(.noSpace, "the disk has no room for \(bytes) more bytes beside its reserve")
    }

    /// Writes at the end of what has been written, within the reserve.
    package func append(_ pieces: [ArraySlice<UInt8>], leavingHoles: Bool) throws {
        try requireRoom(for: Int64(pieces.reduce(0) { $0 + $1.count }))
        for piece in pieces { try writeAtEnd(piece, leavingHoles: leavingHoles) }
    }
}

import Model

/// A held value as it stands in the table that its writer keeps at a peer, under its key.
struct HeldEntry {
    let version: Int64
    let isForGuests: Bool
    let body: [UInt8]

    var encoded: [UInt8] {
        var bytes: [UInt8] = [isForGuests ? 1 : 0]
        bytes.append(bigEndian: UInt64(version))
        return bytes + body
    }

    init(version: Int64, isForGuests: Bool, body: [UInt8]) {
        self.version = version
        self.isForGuests = isForGuests
        self.body = body
    }

    init?(_ bytes: [UInt8]) {
        var reader = ByteReader(bytes[...])
        guard let flags = try? reader.uint8(), let version = try? reader.uint64(),
            (1...UInt64(Limits.valueVersion)).contains(version)
        else { return nil }
        self.init(version: Int64(version), isForGuests: flags & 1 == 1, body: Array(reader.rest))
    }
}

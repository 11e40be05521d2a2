/// A peer's ID and addresses in one word, for meeting without discovery. It is no secret, and grants nothing.
package struct Ticket: Hashable, Sendable, CustomStringConvertible {
    static let prefix = "peerd:"
    private static let version: UInt8 = 1
    private static let maxAddresses = 8

    package let id: PeerID
    package let port: UInt16
    package let addresses: [IPAddress]

    package init(id: PeerID, port: UInt16, addresses: [IPAddress]) {
        self.id = id
        self.port = port
        self.addresses = Array(addresses.prefix(Self.maxAddresses))
    }

    package init(_ text: String) throws(PeerError) {
        let damaged = PeerError.invalid(
            "the ticket is damaged or cut short; copy all that `peerctl ticket` prints")
        guard text.utf8.count <= 1024, text.lowercased().hasPrefix(Self.prefix),
            let bytes = Base32.decode(String(text.dropFirst(Self.prefix.count))),
            bytes.count > 4, Self.checked(Array(bytes.dropLast(4))) == bytes
        else { throw damaged }
        guard bytes[0] == Self.version else {
            throw .invalid("the ticket is from a newer peerd; upgrade this one")
        }
        var reader = ByteReader(bytes.dropFirst().dropLast(4))
        guard let key = try? reader.bytes(PeerID.byteCount), let id = PeerID(bytes: Array(key)),
            let port = try? reader.uint16()
        else { throw damaged }
        var addresses: [IPAddress] = []
        while let length = try? reader.uint8() {
            guard let bytes = try? reader.bytes(Int(length)) else { throw damaged }
            if let address = IPAddress(bytes: Array(bytes)) { addresses.append(address) }
        }
        self.init(id: id, port: port, addresses: addresses)
    }

    package var description: String {
        var bytes = [Self.version] + id.bytes
        bytes.append(bigEndian: port)
        for address in addresses { bytes += [UInt8(address.bytes.count)] + address.bytes }
        return Self.prefix + Base32.encode(Self.checked(bytes))
    }

    /// With 32-bit FNV-1a appended, against slips in copying.
    private static func checked(_ bytes: [UInt8]) -> [UInt8] {
        var result = bytes
        result.append(bigEndian: bytes.reduce(UInt32(2_166_136_261)) { ($0 ^ UInt32($1)) &* 16_777_619 })
        return result
    }
}

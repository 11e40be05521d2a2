import Model
import Session

/// What a writer has signed of one key: its value, or that it has none.
package struct ValueRecord: Equatable, Sendable {
    /// Keys that start with `*` are the daemon's own, since no user can spell one. This one
    /// is the `Checkpoint`'s.
    package static let checkpointKey = Topic(unchecked: "*")

    private static let maxSignatureBytes = 72

    package var key: Topic
    package var version: Int64
    /// Nil if the value is unset.
    package var body: [UInt8]?
    package var lineage: Lineage
    /// The link of the record that its writer signed before it, or empty. This record's signature vouches for
    /// that one too, so a long series costs one check.
    package var previous: [UInt8] = []
    package var signature: [UInt8] = []

    package init(key: Topic, version: Int64, body: [UInt8]?, lineage: Lineage) {
        self.key = key
        self.version = version
        self.body = body
        self.lineage = lineage
    }

    /// All that is signed. It ends with the body.
    package var content: [UInt8] {
        var fields = Fields()
        fields.add(1, text: key.text)
        fields.add(2, number: UInt64(version))
        if body == nil { fields.add(3, number: 1) }
        fields.add(4, bytes: [UInt8](bigEndian: lineage.eras))
        if let era = lineage.overruled { fields.add(5, number: era) }
        if !previous.isEmpty { fields.add(6, bytes: previous) }
        let head = fields.encoded
        var bytes: [UInt8] = []
        bytes.append(bigEndian: UInt16(head.count))
        return bytes + head + (body ?? [])
    }

    package var encoded: [UInt8] { [UInt8(signature.count)] + signature + content }

    /// The signed part of a record that has been read without error. It may have fields that we do not know.
    package static func content(of encoded: [UInt8]) -> ArraySlice<UInt8> {
        encoded.dropFirst(1 + Int(encoded[0]))
    }

    package init(_ encoded: [UInt8]) throws(ProtocolViolation) {
        self = try ProtocolViolation.reading("a value", from: encoded[...]) { reader in
            let signature = try reader.bytes(Int(reader.uint8()))
            let head = try reader.bytes(Int(reader.uint16()))
            guard signature.count <= Self.maxSignatureBytes, head.count <= 1024 else {
                throw ProtocolViolation("its head is too long")
            }
            var record = try ValueRecord(fields: Fields(reading: head), body: reader.rest)
            record.signature = Array(signature)
            return record
        }
    }

    private init(fields: Fields, body: ArraySlice<UInt8>) throws {
        let text = try fields.text(1)
        key = Topic(unchecked: text)
        _ = try key.isReserved ? Topic(String(text.unicodeScalars.dropFirst())) : Topic(key: text)
        version = try fields.number(2, as: Int64.self)
        guard (1...Limits.valueVersion).contains(version) else {
            throw ProtocolViolation("its version is out of range")
        }
        let isUnset = try fields.flag(3)
        let limit = isUnset ? 0 : key.isReserved ? Checkpoint.maxBytes : Limits.valueBytes
        guard body.count <= limit else { throw ProtocolViolation("it is too large") }
        self.body = isUnset ? nil : Array(body)
        lineage = Lineage(eras: (fields.values(4).first ?? []).bigEndianWords)
        lineage.overruled = fields.values(5).isEmpty ? nil : try fields.number(5)
        previous = Array(fields.values(6).first ?? [])
    }
}

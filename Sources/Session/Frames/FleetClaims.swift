import Model

/// What a profile says of fleets. Only the record can be checked; the rest says what to try.
package struct FleetClaims: Hashable, Sendable {
    private static let maxRecordBytes = 2048

    /// The fleet whose records it keeps.
    package var id: PeerID?
    /// That fleet's record of it as a member, or empty.
    package var record: [UInt8] = []
    package var hasSigningKey = false
    /// The fleet that it wants to join.
    package var joining: PeerID?

    package init() {}

    init(fields: Fields) throws {
        id = fields.values(23).first.flatMap { PeerID(bytes: Array($0)) }
        record = Array(fields.values(24).first { $0.count <= Self.maxRecordBytes } ?? [])
        hasSigningKey = try fields.flag(25)
        joining = fields.values(26).first.flatMap { PeerID(bytes: Array($0)) }
    }

    func write(to fields: inout Fields) {
        if let id { fields.add(23, bytes: id.bytes) }
        if !record.isEmpty { fields.add(24, bytes: record) }
        if hasSigningKey { fields.add(25, number: 1) }
        if let joining { fields.add(26, bytes: joining.bytes) }
    }

    /// Whether a link between the two is for enrolling the other, and not for a session.
    package func enrols(_ other: FleetClaims) -> Bool { hasSigningKey && id != nil && other.joining == id }
}

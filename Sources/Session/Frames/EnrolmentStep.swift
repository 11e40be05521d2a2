import Model

/// One step of joining a fleet, on a link that carries no session.
package enum EnrolmentStep: Equatable, Sendable {
    /// The administrator shows the fleet's key. It comes first.
    case fleetProof(publicKey: [UInt8], signature: [UInt8])
    /// The newcomer shows its token. A key that has been added to the fleet needs none.
    case tokenProof(JoinToken.ID?, proof: [UInt8])
    /// Part of one of the records that a new member starts with.
    case record([UInt8], isWhole: Bool)
    case done

    init?(reader: inout ByteReader) throws {
        switch try reader.uint8() {
        case 1:
            self = .fleetProof(
                publicKey: Array(try reader.bytes(Int(reader.uint8()))), signature: Array(reader.rest))
        case 2:
            let id = JoinToken.ID(bytes: Array(try reader.bytes(Int(reader.uint8()))))
            self = .tokenProof(id, proof: Array(reader.rest))
        case 3: self = .record(Array(reader.rest), isWhole: false)
        case 4: self = .record(Array(reader.rest), isWhole: true)
        case 5: self = .done
        default: return nil
        }
    }

    var encoded: [UInt8] {
        switch self {
        case .fleetProof(let publicKey, let signature): [1, UInt8(publicKey.count)] + publicKey + signature
        case .tokenProof(let id, let proof): [2, UInt8(id?.bytes.count ?? 0)] + (id?.bytes ?? []) + proof
        case .record(let bytes, let isWhole): [isWhole ? 4 : 3] + bytes
        case .done: [5]
        }
    }
}

import Model

/// One step of a pairing. Both sides take the same steps.
package enum PairingStep: Equatable, Sendable {
    case commit([UInt8])
    case reveal([UInt8])
    case confirm
    case cancel

    init(reader: inout ByteReader) throws {
        switch try reader.uint8() {
        case 1: self = .commit(Array(try reader.bytes(32)))
        case 2: self = .reveal(Array(try reader.bytes(32)))
        case 3: self = .confirm
        default: self = .cancel
        }
    }

    var encoded: [UInt8] {
        switch self {
        case .commit(let commitment): [1] + commitment
        case .reveal(let nonce): [2] + nonce
        case .confirm: [3]
        case .cancel: [4]
        }
    }
}

import Model

/// One step in keeping a peer's copy of a table current. The table lasts as long as its channel.
package enum TableUpdate: Equatable, Sendable {
    case set([UInt8], value: [UInt8])
    case remove([UInt8])
    /// All that the table held when the channel was opened has been told.
    case complete

    private static let maxKeyBytes = 1024
    private static let maxValueBytes = Limits.valueBytes + 1024
    private static let headBytes = 7

    package func write(to output: inout [UInt8]) {
        let (type, key, value): (UInt8, [UInt8], [UInt8]) =
            switch self {
            case .set(let key, let value): (1, key, value)
            case .remove(let key): (2, key, [])
            case .complete: (3, [], [])
            }
        output.append(type)
        output.append(bigEndian: UInt16(key.count))
        output.append(bigEndian: UInt32(value.count))
        output += key
        output += value
    }

    /// The size of the update that starts `bytes`. Nil until its head is there.
    package static func byteCount(of bytes: ArraySlice<UInt8>) throws(ProtocolViolation) -> Int? {
        guard bytes.count >= headBytes else { return nil }
        let keyBytes = bytes.dropFirst().prefix(2).bigEndianValue
        let valueBytes = bytes.dropFirst(3).prefix(4).bigEndianValue
        guard keyBytes <= maxKeyBytes, valueBytes <= maxValueBytes else {
            throw ProtocolViolation("an entry of a table is too large")
        }
        return headBytes + Int(keyBytes + valueBytes)
    }

    /// `bytes` are as many as `byteCount` gave. Nil for a type that a later release has added.
    package init?(_ bytes: ArraySlice<UInt8>) {
        let keyBytes = Int(bytes.dropFirst().prefix(2).bigEndianValue)
        let key = Array(bytes.dropFirst(Self.headBytes).prefix(keyBytes))
        switch bytes.first {
        case 1: self = .set(key, value: Array(bytes.dropFirst(Self.headBytes + keyBytes)))
        case 2: self = .remove(key)
        case 3: self = .complete
        default: return nil
        }
    }
}

import Model

/// What a datagram holds once it is opened.
package enum Datagram: Equatable {
    case probe
    case answer
    /// It is dropped if it comes after `deadline`.
    case message(Message, deadline: SessionTime? = nil)
    /// Filled with zeros to be this long, with its type.
    case sizeProbe(bytes: UInt16)
    case sizeAnswer(bytes: UInt16)
    case copies(CopyPacket)

    package var encoded: [UInt8] {
        switch self {
        case .probe: return [1]
        case .answer: return [2]
        case .message(let message, let deadline):
            var bytes: [UInt8] = [3]
            MessageRecord(message, order: deadline ?? 0).writeHead(to: &bytes)
            return bytes + message.body
        case .sizeProbe(let count): return [4] + repeatElement(0, count: max(0, Int(count) - 1))
        case .sizeAnswer(let count):
            var bytes: [UInt8] = [5]
            bytes.append(bigEndian: count)
            return bytes
        case .copies(let packet):
            var bytes: [UInt8] = [6]
            packet.write(to: &bytes)
            return bytes
        }
    }

    /// Nil if it is malformed or of a kind that we do not know.
    package init?(_ bytes: [UInt8]) {
        var reader = ByteReader(bytes.dropFirst())
        switch bytes.first {
        case 1: self = .probe
        case 2: self = .answer
        case 3:
            guard let prefix = try? MessageRecord.Prefix(reading: &reader),
                reader.rest.count - prefix.fieldBytes == prefix.bodyBytes,
                let record = try? MessageRecord(prefix, rest: reader.rest)
            else { return nil }
            self = .message(record.message, deadline: record.order == 0 ? nil : record.order)
        case 4:
            guard let count = UInt16(exactly: bytes.count) else { return nil }
            self = .sizeProbe(bytes: count)
        case 5:
            guard let count = try? reader.uint16() else { return nil }
            self = .sizeAnswer(bytes: count)
        case 6:
            guard let packet = try? CopyPacket(reading: &reader) else { return nil }
            self = .copies(packet)
        default: return nil
        }
    }
}

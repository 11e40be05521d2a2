import Model

/// What a datagram holds once it is opened.
package enum Datagram: Equatable {
    case probe
    case answer
    case message(Message)

    package var encoded: [UInt8] {
        switch self {
        case .probe: return [1]
        case .answer: return [2]
        case .message(let message):
            var bytes: [UInt8] = [3]
            MessageRecord(message, order: 0).writeHead(to: &bytes)
            return bytes + message.body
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
            self = .message(record.message)
        default: return nil
        }
    }
}

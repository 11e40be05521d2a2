import Model

/// What the recipient of a file says, short of aborting.
package enum FileReply: Equatable {
    /// Its user is being asked, under this number.
    case offered(UInt32)
    case start(at: Int64)
    case done
    /// Comes before `done` if the recipient's disk refused the file's name. It needs `Feature.fileDetails`.
    case savedAs(FileName)
    /// Like an abort, with the cause in the recipient's words. It needs `Feature.fileDetails`.
    case refused(PeerError.Name, cause: String)

    private static let headerBytes = 9
    private static let maxCauseBytes = 2048
    private static let maxPayloadBytes = 4096

    package func write(to channel: Channel) {
        var payload: [UInt8] = []
        let (kind, value): (UInt8, UInt64?)
        switch self {
        case .offered(let number): (kind, value) = (1, UInt64(number))
        case .start(let offset): (kind, value) = (2, UInt64(offset))
        case .done: (kind, value) = (3, 0)
        case .savedAs(let name):
            (kind, value) = (4, nil)
            payload = name.bytes
        case .refused(let reason, let cause):
            (kind, value) = (5, nil)
            payload.append(reason: reason)
            payload += cause.utf8.prefix(Self.maxCauseBytes)
        }
        var bytes = [kind]
        bytes.append(bigEndian: value ?? UInt64(payload.count))
        channel.write((bytes + payload)[...])
    }

    /// Skips kinds that we do not know.
    package static func take(from channel: Channel) -> FileReply? {
        while channel.incoming.count >= headerBytes {
            let kind = channel.incoming.first
            let value = channel.incoming.prefix(headerBytes).dropFirst().bigEndianValue
            let length = kind == 4 || kind == 5 ? Int(min(value, UInt64(maxPayloadBytes))) : 0
            guard channel.incoming.count >= headerBytes + length else { return nil }
            let payload = Array(channel.incoming.dropFirst(headerBytes).prefix(length))
            channel.consume(headerBytes + length)
            switch kind {
            case 1: return .offered(UInt32(truncatingIfNeeded: value))
            case 2: return .start(at: Int64(clamping: value))
            case 3: return .done
            case 4: return (try? FileName(payload)).map(savedAs) ?? .refused(.protocolError, cause: "")
            case 5: return refusal(payload)
            default: break
            }
        }
        return nil
    }

    private static func refusal(_ payload: [UInt8]) -> FileReply {
        var reader = ByteReader(payload[...])
        guard let reason = try? reader.reason() else { return .refused(.protocolError, cause: "") }
        let cause = payload.dropFirst(1 + Int(payload[0])).prefix(maxCauseBytes)
        return .refused(reason, cause: String(decoding: cause, as: UTF8.self).printable)
    }
}

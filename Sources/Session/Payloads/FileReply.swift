import Model

/// What the recipient of a file says, short of aborting.
package enum FileReply: Equatable {
    /// Its user is being asked, under this number.
    case offered(UInt32)
    case start(at: Int64)
    case done

    private static let byteCount = 9

    package func write(to channel: Channel) {
        let (kind, value): (UInt8, UInt64) =
            switch self {
            case .offered(let number): (1, UInt64(number))
            case .start(let offset): (2, UInt64(offset))
            case .done: (3, 0)
            }
        var bytes = [kind]
        bytes.append(bigEndian: value)
        channel.write(bytes[...])
    }

    /// Skips kinds that we do not know.
    package static func take(from channel: Channel) -> FileReply? {
        while channel.incoming.count >= byteCount {
            let kind = channel.incoming.first
            let value = channel.incoming.prefix(byteCount).dropFirst().bigEndianValue
            channel.consume(byteCount)
            switch kind {
            case 1: return .offered(UInt32(truncatingIfNeeded: value))
            case 2: return .start(at: Int64(clamping: value))
            case 3: return .done
            default: break
            }
        }
        return nil
    }
}

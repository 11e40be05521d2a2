import Model
import Session

/// What passes on a channel for one version's blocks.
package enum BlockMessage: FramedMessage, Equatable, Sendable {
    package struct Word: Equatable, Sendable {
        package let index: Int
        package let bits: UInt64

        package init(index: Int, bits: UInt64) {
            self.index = index
            self.bits = bits
        }
    }

    /// The server has the whole version.
    case hasAll
    /// It has these blocks too, as a `BlockSet` holds them.
    case has([Word])
    case want([Int])
    case block(number: Int, isPacked: Bool, bytes: ArraySlice<UInt8>)

    /// The most blocks that may be asked for and unanswered.
    package static let maxWanted = 1024
    package static let noun = "a message about blocks"
    package static let maxPayloadBytes = Content.maxBlockBytes + 5

    package static func header(name: Label, id: [UInt8]) -> [UInt8] {
        var fields = Fields()
        fields.add(1, text: name.text)
        fields.add(2, bytes: id)
        return fields.encoded
    }

    package static func subject(ofHeader header: [UInt8]) throws -> (name: Label, id: [UInt8]) {
        let fields = try Fields(reading: header[...])
        return (try Label(fields.text(1)), Array(fields.values(2).first ?? []))
    }

    package func write(to output: (ArraySlice<UInt8>) -> Void) {
        var payload: [UInt8] = []
        var tail: ArraySlice<UInt8> = []
        let type: UInt8
        switch self {
        case .hasAll: type = 1
        case .has(let words):
            type = 2
            for word in words {
                payload.append(bigEndian: UInt32(word.index))
                payload.append(bigEndian: word.bits)
            }
        case .want(let numbers):
            type = 3
            for number in numbers { payload.append(bigEndian: UInt32(number)) }
        case .block(let number, let isPacked, let bytes):
            type = 4
            payload.append(bigEndian: UInt32(number))
            payload.append(isPacked ? 1 : 0)
            tail = bytes
        }
        let head = Self.head(type: type, payloadBytes: payload.count + tail.count)
        output((head + payload)[...])
        if !tail.isEmpty { output(tail) }
    }

    package static func isBlockComing(on channel: Channel) -> Bool { channel.incoming.first == 4 }

    package static func decode(type: UInt8, from reader: inout ByteReader) throws -> BlockMessage? {
        switch type {
        case 1: return .hasAll
        case 2:
            return .has(
                try (0..<reader.rest.count / 12).map { _ in
                    Word(index: Int(try reader.uint32()), bits: try reader.uint64())
                })
        case 3: return .want(try (0..<reader.rest.count / 4).map { _ in Int(try reader.uint32()) })
        // The bytes are copied, or the channel's whole buffer would be kept for as long as they are.
        case 4:
            return .block(
                number: Int(try reader.uint32()), isPacked: try reader.uint8() != 0,
                bytes: Array(reader.rest)[...])
        default: return nil
        }
    }
}

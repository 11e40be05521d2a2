import Model

extension Frame {
    static let headerBytes = 4
    /// Bounds what a link buffers. Room for 64 KiB of content and whatever describes it.
    package static let maxPayloadBytes = 80 << 10

    package var encoded: [UInt8] {
        var output: [UInt8] = []
        write(to: &output)
        return output
    }

    /// A frame that only takes up room: a ping, with a token that we never wait for, and
    /// zeros that readers skip.
    package static func padding(bytes: Int) -> [UInt8] {
        var output: [UInt8] = []
        Frame.ping(0).write(to: &output, padding: min(bytes, maxPayloadBytes - 8))
        return output
    }

    func write(to output: inout [UInt8], padding: Int = 0) {
        let start = output.count
        output.append(bigEndian: UInt32(0))
        output[start] = writePayload(to: &output)
        if padding > 0 { output += repeatElement(0, count: padding) }
        let length = output.count - start - Self.headerBytes
        for index in 1...3 { output[start + index] = UInt8(truncatingIfNeeded: length >> (24 - 8 * index)) }
    }

    /// Returns the frame's type.
    private func writePayload(to output: inout [UInt8]) -> UInt8 {
        func numbers(_ type: UInt8, _ values: UInt64...) -> UInt8 {
            for value in values { output.append(bigEndian: value) }
            return type
        }
        func fields(_ type: UInt8, _ write: (inout Fields) -> Void) -> UInt8 {
            var fields = Fields()
            write(&fields)
            output += fields.encoded
            return type
        }
        switch self {
        case .hello(let hello): return fields(1, hello.write)
        case .select(let it): return numbers(2, it.generation, it.held.value, it.received, it.fresh.value)
        case .selected(let session, let received): return numbers(3, session.value, received)
        case .ack(let received): return numbers(4, received)
        case .ping(let token): return numbers(5, token)
        case .pong(let token): return numbers(6, token)
        case .profile(let profile): return fields(7, profile.write)
        case .close(let reason):
            output.append(reason: reason)
            return 8
        case .invitation(let invitation): return fields(9, invitation.write)
        case .waiting: return 10
        case .probeAnswer: return 12
        case .clock(let time): return numbers(13, time)
        case .pairing(let step):
            output += step.encoded
            return 11
        case .enrolment(let step):
            output += step.encoded
            return 14
        case .beat(let interval): return numbers(15, interval)
        case .unknown(let type): return type
        case .numbered(let frame): return frame.writePayload(to: &output)
        }
    }

    /// Bytes after the last value that we know are ignored, so that later releases can add some.
    init(type: UInt8, reader: inout ByteReader) throws {
        switch type {
        case 1: self = .hello(try Hello(fields: Fields(reading: reader.rest)))
        case 2:
            self = try .select(
                Selection(
                    generation: reader.uint64(), held: Nonce(reader.uint64()), received: reader.uint64(),
                    fresh: Nonce(reader.uint64())))
        case 3: self = try .selected(session: Nonce(reader.uint64()), received: reader.uint64())
        case 4: self = .ack(received: try reader.uint64())
        case 5: self = .ping(try reader.uint64())
        case 6: self = .pong(try reader.uint64())
        case 7: self = .profile(try Profile(fields: Fields(reading: reader.rest)))
        case 8: self = .close(try reader.reason() ?? .protocolError)
        case 9: self = .invitation(try Invitation(fields: Fields(reading: reader.rest)))
        case 10: self = .waiting
        case 11: self = .pairing(try PairingStep(reader: &reader))
        case 12: self = .probeAnswer
        case 13: self = .clock(try reader.uint64())
        case 14: self = try EnrolmentStep(reader: &reader).map(Frame.enrolment) ?? .unknown(type: 0)
        case 15: self = .beat(intervalMilliseconds: try reader.uint64())
        case 128...: self = .numbered(try NumberedFrame(type: type, reader: &reader))
        default: self = .unknown(type: type)
        }
    }
}

extension NumberedFrame {
    var encodedBytes: Int {
        if case .data(_, let bytes) = self { return Frame.headerBytes + 4 + bytes.count }
        return Frame.numbered(self).encoded.count
    }

    fileprivate func writePayload(to output: inout [UInt8]) -> UInt8 {
        switch self {
        case .nothing:
            return 128
        case .open(let channel, let kind, let header):
            output.append(bigEndian: channel)
            output.append(bigEndian: kind)
            output += header
            return 129
        case .data(let channel, let bytes):
            output.append(bigEndian: channel)
            output += bytes
            return 130
        case .credit(let channel, let bytes):
            output.append(bigEndian: channel)
            output.append(bigEndian: bytes)
            return 131
        case .end(let channel):
            output.append(bigEndian: channel)
            return 132
        case .abort(let channel, let reason):
            output.append(bigEndian: channel)
            output.append(reason: reason)
            return 133
        case .copied(let channel):
            output.append(bigEndian: channel)
            return 134
        }
    }

    init(type: UInt8, reader: inout ByteReader) throws {
        switch type {
        case 129: self = try .open(reader.uint32(), kind: reader.uint16(), header: Array(reader.rest))
        case 130: self = try .data(reader.uint32(), reader.rest)
        case 131: self = try .credit(reader.uint32(), bytes: reader.uint32())
        case 132: self = try .end(reader.uint32())
        case 133: self = try .abort(reader.uint32(), reader.reason() ?? .cancelled)
        case 134: self = try .copied(reader.uint32())
        default: self = .nothing
        }
    }
}

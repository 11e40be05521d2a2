import Model

/// A request and its answer share one channel, in the same form: each is announced with its length.
package enum Exchange {
    package struct Part: Equatable {
        /// The exit status of an answer; 0 in a request.
        package let status: UInt8
        package let body: [UInt8]
        /// What follows an answer's body, up to the channel's end.
        package let errorOutput: [UInt8]
    }

    private static let prefixBytes = 5

    package static func header(topic: Topic, bodyBytes: Int) -> [UInt8] {
        var fields = Fields()
        fields.add(1, text: topic.text)
        fields.add(2, number: UInt64(bodyBytes))
        return fields.encoded
    }

    package static func parse(header: [UInt8]) throws -> (topic: Topic, bodyBytes: Int) {
        let fields = try Fields(reading: header[...])
        return (try Topic(fields.text(1)), try fields.number(2, as: Int.self))
    }

    /// Writes our part and ends our direction.
    package static func write(
        _ body: SharedBytes, status: UInt8 = 0, errorOutput: [UInt8] = [], to channel: Channel
    ) {
        var prefix = [status]
        prefix.append(bigEndian: UInt32(body.bytes.count))
        channel.write(prefix[...])
        channel.write(body)
        channel.write(errorOutput[...])
        channel.end()
    }

    /// The other side's part, once all of it is there. With an `errorOutputLimit`, that is
    /// at the channel's end.
    package static func read(from channel: Channel, limit: Int, errorOutputLimit: Int? = nil)
        throws(PeerError) -> Part?
    {
        var reader = ByteReader(channel.incoming)
        if let status = try? reader.uint8(), let length = try? Int(clamping: reader.uint32()) {
            guard length <= limit else {
                throw PeerError(.tooLarge, "it is over the limit of \(ByteCount.spoken(limit))")
            }
            let most = prefixBytes + length + (errorOutputLimit ?? 0)
            let isOver = channel.hasPeerEnded || channel.failure != nil || channel.incoming.count >= most
            if isOver, let body = try? reader.bytes(length) {
                let errorOutput = channel.incoming.prefix(most).dropFirst(prefixBytes + length)
                defer { channel.consume(prefixBytes + length + errorOutput.count) }
                channel.window = 0
                return Part(status: status, body: Array(body), errorOutput: Array(errorOutput))
            }
            channel.reserve(most)
        }
        if let failure = channel.failure { throw PeerError(failure, "the channel broke") }
        guard !channel.hasPeerEnded else { throw PeerError(.protocolError, "it is cut short") }
        return nil
    }
}

import Model

/// A datagram with copies of small numbered frames, and with word of the copies that have come the other way.
package struct CopyPacket: Equatable {
    package struct Copy: Equatable {
        /// The frame's place among those of its channel, in its direction.
        let index: UInt32
        let frame: NumberedFrame

        var encodedBytes: Int { 5 + frame.encodedBytes }
    }

    /// The sender has the first `count` frames of the channel.
    struct Confirmation: Equatable {
        static let encodedBytes = 9

        let channel: ChannelID
        let count: UInt32
    }

    /// What the sender has had of the other side's packets.
    struct Echo: Equatable {
        static let tick = Duration.microseconds(100)

        /// Of the newest one; 0 before the first.
        var number: UInt16 = 0
        /// In all. It wraps.
        var count: UInt16 = 0
        /// Since the newest came, in ticks. The highest value stands for anything longer.
        var delay: UInt16 = 0
    }

    /// With the datagram's type.
    static let headerBytes = 9

    /// Counts from 1, and wraps.
    var number: UInt16 = 0
    var echo = Echo()
    var confirmations: [Confirmation] = []
    var copies: [Copy] = []

    /// It brings more than the credit that a transfer needs in order to go on.
    package var hasData: Bool { copies.contains { $0.frame.dataBytes > 0 } }

    init() {}

    init(reading reader: inout ByteReader) throws {
        number = try reader.uint16()
        echo = try Echo(number: reader.uint16(), count: reader.uint16(), delay: reader.uint16())
        while !reader.isAtEnd {
            switch try reader.uint8() {
            case 1: confirmations.append(try Confirmation(channel: reader.uint32(), count: reader.uint32()))
            case 2:
                let index = try reader.uint32()
                let header = try reader.uint32()
                var payload = ByteReader(try reader.bytes(Int(header & 0xFF_FFFF)))
                let frame = try NumberedFrame(type: UInt8(header >> 24), reader: &payload)
                copies.append(Copy(index: index, frame: frame))
            default: throw ProtocolViolation("an entry of an unknown kind")
            }
        }
    }

    func write(to output: inout [UInt8]) {
        for value in [number, echo.number, echo.count, echo.delay] { output.append(bigEndian: value) }
        for confirmation in confirmations {
            output.append(1)
            output.append(bigEndian: confirmation.channel)
            output.append(bigEndian: confirmation.count)
        }
        for copy in copies {
            output.append(2)
            output.append(bigEndian: copy.index)
            Frame.numbered(copy.frame).write(to: &output)
        }
    }
}

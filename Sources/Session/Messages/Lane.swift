import Model

/// One of the channels on which a peer with the feature `lanes` is sent messages. Order
/// holds only within one.
package struct Lane: Hashable, Sendable {
    /// The queue's. The others count from 1, for each delivery.
    package static let queueNumber = 0
    package static let lastNumber = 64

    package let number: Int
    /// Of all the messages on the channel.
    let run: Nonce

    init(number: Int, run: Nonce) {
        self.number = number
        self.run = run
    }

    /// Nil for an empty header, which opens the one channel that a sender without lanes has.
    package init?(header: [UInt8]) throws {
        guard !header.isEmpty else { return nil }
        let fields = try Fields(reading: header[...])
        self.init(number: try fields.number(1, as: Int.self), run: Nonce(try fields.number(2)))
        guard (0...Self.lastNumber).contains(number) else {
            throw ProtocolViolation("there is no lane \(number)")
        }
    }

    var header: [UInt8] {
        var fields = Fields()
        fields.add(1, number: UInt64(number))
        fields.add(2, number: run.value)
        return fields.encoded
    }

    /// Whether the recipient reads on after refusing a message for this reason. In the queue, a message that
    /// is to be tried again must not be overtaken.
    func goesOn(after refusal: PeerError.Name) -> Bool {
        number == Self.queueNumber ? refusal == .timeout || refusal == .notAllowed : refusal != .protocolError
    }
}

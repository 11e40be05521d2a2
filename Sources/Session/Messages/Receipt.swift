import Model

/// The recipient's word on the oldest messages of a channel that it has not yet spoken for.
struct Receipt: Equatable {
    let accepted: Int
    /// Why the message after those was not.
    let refusal: PeerError.Name?

    var encoded: [UInt8] {
        var bytes: [UInt8] = []
        bytes.append(bigEndian: UInt32(clamping: accepted))
        bytes.append(reason: refusal)
        return bytes
    }

    init(accepted: Int, refusal: PeerError.Name? = nil) {
        self.accepted = accepted
        self.refusal = refusal
    }

    init(reading reader: inout ByteReader) throws(ByteReader.Truncated) {
        accepted = Int(clamping: try reader.uint32())
        refusal = try reader.reason()
    }
}

import Model

// An error's name on the wire: a length, and then the text.

extension [UInt8] {
    package mutating func append(reason: PeerError.Name?) {
        let text = (reason?.text ?? "").utf8.prefix(255)
        append(UInt8(text.count))
        self += text
    }
}

extension ByteReader {
    /// Nil if it is empty. Anything but an error's name reads as `protocol_error`, so that a peer's
    /// words never pass for ours.
    package mutating func reason() throws(Truncated) -> PeerError.Name? {
        let text = try bytes(Int(uint8()))
        guard !text.isEmpty else { return nil }
        let isName = text.count <= 32 && text.allSatisfy { (97...122).contains($0) || $0 == 95 }
        return isName ? PeerError.Name(String(decoding: text, as: UTF8.self)) : .protocolError
    }
}

import Model

extension ServiceType {
    /// The UUID that stands for this mesh over Bluetooth: a name-based one of version 8 (RFC 9562).
    package var uuid: String {
        var digest = sha256(Array("peerd bluetooth \(name)".utf8))
        (digest[6], digest[8]) = (digest[6] & 0x0F | 0x80, digest[8] & 0x3F | 0x80)
        let digits = digest.map { String($0, radix: 16).zeroPadded(to: 2) }
        return [0..<4, 4..<6, 6..<8, 8..<10, 10..<16].map { digits[$0].joined() }.joined(separator: "-")
    }
}

import COpenSSL
import Model

extension ServiceType {
    /// The UUID that stands for this mesh over Bluetooth: a name-based one of version 8 (RFC 9562).
    package var uuid: String {
        let input = Array("peerd bluetooth \(name)".utf8)
        var digest = [UInt8](repeating: 0, count: 32)
        let status = EVP_Digest(input, input.count, &digest, nil, EVP_sha256(), nil)
        precondition(status == 1, "out of memory")
        (digest[6], digest[8]) = (digest[6] & 0x0F | 0x80, digest[8] & 0x3F | 0x80)
        let digits = digest.map { String($0, radix: 16).zeroPadded(to: 2) }
        return [0..<4, 4..<6, 6..<8, 8..<10, 10..<16].map { digits[$0].joined() }.joined(separator: "-")
    }
}

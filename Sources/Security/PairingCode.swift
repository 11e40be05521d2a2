import Model

/// Each side commits to a nonce before either reveals one, so someone in the middle, who has two
/// links and must make their codes agree, gets one guess in a million.
extension LinkBinding {
    package func commitment(to nonce: [UInt8], byDialler: Bool) -> [UInt8] {
        hmac(
            key: nonce,
            Array("peerd pairing commitment \(byDialler ? "dialler" : "listener")\0".utf8) + secret)
    }

    /// Six digits.
    package func pairingCode(diallerNonce: [UInt8], listenerNonce: [UInt8]) -> String {
        let label = Array("peerd pairing code\0".utf8)
        let digest = hmac(key: secret, label + dialler.bytes + listener.bytes + diallerNonce + listenerNonce)
        return String(digest.prefix(8).bigEndianValue % 1_000_000).zeroPadded(to: 6)
    }
}

import Model

/// A secret that only the two ends of one TLS connection share (RFC 8446 §7.5). Whatever is derived
/// from it is worthless on any other link, so it can be neither replayed nor relayed.
package struct LinkBinding: Sendable {
    /// The one that TLS chose.
    package let cipher: Cipher
    let secret: [UInt8]
    let dialler: PeerID
    let listener: PeerID

    /// Shows that the sender holds `key`. The role keeps the other end from sending it back.
    package func proof(of key: MeshKey, service: ServiceType, byDialler: Bool) -> [UInt8] {
        let label = "peerd mesh key \(byDialler ? "dialler" : "listener") \(service.name)\0"
        return hmac(key: key.bytes, Array(label.utf8) + dialler.bytes + listener.bytes + secret)
    }

    /// The first of `keys` that one of `proofs` shows the sender to hold.
    package func provenKey(among keys: [MeshKey], by proofs: [[UInt8]], service: ServiceType, byDialler: Bool)
        -> MeshKey?
    {
        keys.first { key in
            let expected = proof(of: key, service: service, byDialler: byDialler)
            return proofs.contains { isSameDigest($0, as: expected) }
        }
    }
}

extension MeshKey {
    /// Names the key without revealing it.
    package var fingerprint: [UInt8] {
        Array(hmac(key: bytes, Array("peerd mesh key fingerprint".utf8)).prefix(16))
    }
}

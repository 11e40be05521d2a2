import COpenSSL
import Model

/// Certificates that vouch for a peer's key. We check only that the first holds that key; whether
/// its issuer is to be believed is for the user's script to decide.
package enum CertificateChain {
    /// Reads our own chain, and returns it in DER.
    package static func load(pem: [UInt8], for id: PeerID) throws(SecurityError) -> [[UInt8]] {
        let text = try MemoryBIO(pem)
        defer { withExtendedLifetime(text) { ERR_clear_error() } }
        var chain: [Certificate] = []
        while let pointer = PEM_read_bio_X509(text.pointer, nil, nil, nil) {
            chain.append(Certificate(owning: pointer))
        }
        guard let leaf = chain.first else { throw SecurityError("it holds no certificate in PEM form") }
        // The end of the text and a damaged certificate both read as NULL.
        guard shim_ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE else {
            throw SecurityError("its certificate number \(chain.count + 1) is damaged")
        }
        guard leaf.peerID == id else {
            throw SecurityError("its first certificate is not for this peer's key")
        }
        let encoded = try chain.map { certificate throws(SecurityError) in
            try encode(certificate, with: i2d_X509_bio)
        }
        guard chain.count <= Limits.chainCertificates, encoded.joined().count <= Limits.chainBytes else {
            throw SecurityError(
                "it is over the limit of \(Limits.chainCertificates) certificates and \(ByteCount.spoken(Limits.chainBytes))"
            )
        }
        return encoded
    }

    /// A peer's chain in PEM; empty if it is malformed, or is someone else's.
    package static func pem(of chain: [[UInt8]], from id: PeerID) -> [String] {
        defer { ERR_clear_error() }
        let certificates = chain.compactMap { der in
            (try? MemoryBIO(der)).flatMap { bio in
                withExtendedLifetime(bio) { d2i_X509_bio(bio.pointer, nil) }
            }
        }.map(Certificate.init(owning:))
        guard certificates.count == chain.count, certificates.first?.peerID == id else { return [] }
        let texts = try? certificates.map {
            try String(decoding: encode($0, with: PEM_write_bio_X509), as: UTF8.self)
        }
        return texts ?? []
    }

    private static func encode(
        _ certificate: Certificate, with write: (OpaquePointer?, OpaquePointer?) -> Int32
    )
        throws(SecurityError) -> [UInt8]
    {
        let output = try MemoryBIO()
        try require(write(output.pointer, certificate.pointer) == 1, "writing a certificate")
        return output.readAll()
    }
}

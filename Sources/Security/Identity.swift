import COpenSSL
import Model

/// This peer's P-256 key, with the self-signed certificate that carries it. It never changes, so any
/// thread may sign with it.
package final class Identity: @unchecked Sendable {
    package let id: PeerID
    let key: OpaquePointer
    let certificate: Certificate

    private init(owning key: OpaquePointer, certificate: () throws(SecurityError) -> Certificate)
        throws(SecurityError)
    {
        let made: (Certificate, PeerID)
        do {
            let certificate = try certificate()
            made = (certificate, try require(certificate.peerID, "reading the public key"))
        } catch {
            EVP_PKEY_free(key)
            throw error
        }
        self.key = key
        self.certificate = made.0
        id = made.1
    }

    deinit { EVP_PKEY_free(key) }

    package static func generate() throws(SecurityError) -> Identity {
        let key = try require(shim_EVP_EC_gen("P-256"), "making a key")
        return try Identity(owning: key) { () throws(SecurityError) in try Certificate(selfSigning: key) }
    }

    /// Checks that the private key, its public half and the certificate all agree, so that one
    /// changed bit shows here and not as a different ID or as handshakes that fail.
    package convenience init(pem: [UInt8]) throws(SecurityError) {
        let noPassphrase:
            @convention(c) (UnsafeMutablePointer<CChar>?, Int32, Int32, UnsafeMutableRawPointer?) -> Int32 = {
                _, _, _, _ in -1
            }
        let (keyText, certificateText) = (try MemoryBIO(pem), try MemoryBIO(pem))
        defer { withExtendedLifetime((keyText, certificateText)) { ERR_clear_error() } }
        guard let key = PEM_read_bio_PrivateKey(keyText.pointer, nil, noPassphrase, nil) else {
            throw SecurityError("it holds no readable private key")
        }
        try self.init(owning: key) { () throws(SecurityError) in
            guard let pointer = PEM_read_bio_X509(certificateText.pointer, nil, noPassphrase, nil) else {
                throw SecurityError("it holds no readable certificate")
            }
            return Certificate(owning: pointer)
        }
        guard isP256(key) else { throw SecurityError("its key is not a P-256 key") }
        let context = EVP_PKEY_CTX_new_from_pkey(nil, key, nil)
        defer { EVP_PKEY_CTX_free(context) }
        guard EVP_PKEY_pairwise_check(context) == 1, X509_check_private_key(certificate.pointer, key) == 1
        else {
            throw SecurityError("its key and its certificate do not match")
        }
        // The ID is a hash of the certificate's bytes for the key, and other bytes can spell the same key.
        guard X509_verify(certificate.pointer, key) == 1 else {
            throw SecurityError("its certificate is damaged")
        }
    }

    /// The private key, then the certificate.
    package func pem() throws(SecurityError) -> [UInt8] {
        let text = try MemoryBIO()
        try require(
            PEM_write_bio_PrivateKey(text.pointer, key, nil, nil, 0, nil, nil) == 1
                && PEM_write_bio_X509(text.pointer, certificate.pointer) == 1, "writing the key")
        return text.readAll()
    }
}

import COpenSSL
import Model

/// An X.509 certificate. To peerd it is only the wrapper in which TLS carries a key.
final class Certificate {
    let pointer: OpaquePointer

    init(owning pointer: OpaquePointer) { self.pointer = pointer }

    deinit { X509_free(pointer) }

    /// Valid from 1970 with no end (RFC 5280 §4.1.2.5), since many boards have no clock.
    convenience init(selfSigning key: OpaquePointer) throws(SecurityError) {
        self.init(owning: try require(X509_new(), "making a certificate"))
        try require(X509_set_pubkey(pointer, key) == 1, "making a certificate")
        let id = try require(peerID, "making a certificate").description
        let name = X509_get_subject_name(pointer)
        try require(
            X509_set_version(pointer, Int(X509_VERSION_3)) == 1
                && ASN1_INTEGER_set(X509_get_serialNumber(pointer), 1) == 1
                && ASN1_TIME_set_string_X509(X509_getm_notBefore(pointer), "19700101000000Z") == 1
                && ASN1_TIME_set_string_X509(X509_getm_notAfter(pointer), "99991231235959Z") == 1
                && X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_UTF8, id, -1, -1, 0) == 1
                && X509_set_issuer_name(pointer, name) == 1
                && X509_sign(pointer, key, EVP_sha256()) > 0,
            "signing a certificate")
    }

    /// The `SubjectPublicKeyInfo` in DER. Empty if it has none.
    var publicKey: [UInt8] {
        var der: UnsafeMutablePointer<UInt8>?
        let length = i2d_X509_PUBKEY(X509_get_X509_PUBKEY(pointer), &der)
        defer { shim_OPENSSL_free(der) }
        return Array(UnsafeBufferPointer(start: der, count: Int(max(0, length))))
    }

    var peerID: PeerID? {
        let key = publicKey
        return key.isEmpty ? nil : PeerID(bytes: sha256(key))
    }
}

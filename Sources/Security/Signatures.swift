import COpenSSL
import Model

extension Identity {
    /// The `SubjectPublicKeyInfo` in DER, of which the ID is the hash.
    package var publicKey: [UInt8] { certificate.publicKey }

    /// ECDSA, in DER. What was hashed must start with a label that says what the signature is for.
    package func sign(digest: [UInt8]) -> [UInt8] {
        let context = EVP_PKEY_CTX_new_from_pkey(nil, key, nil)
        defer { EVP_PKEY_CTX_free(context) }
        var signature = [UInt8](repeating: 0, count: Int(EVP_PKEY_get_size(key)))
        var count = signature.count
        // The key has been checked, so only a lack of memory fails it.
        let isSigned =
            EVP_PKEY_sign_init(context) == 1
            && EVP_PKEY_sign(context, &signature, &count, digest, digest.count) == 1
        precondition(isSigned, "out of memory")
        return Array(signature.prefix(count))
    }
}

/// Somebody else's P-256 key.
package final class PublicKey {
    private let key: OpaquePointer

    /// Takes a `SubjectPublicKeyInfo` in DER.
    package init?(_ der: [UInt8]) {
        defer { ERR_clear_error() }
        let parsed = der.withUnsafeBufferPointer { bytes in
            var start = bytes.baseAddress
            return d2i_PUBKEY(nil, &start, bytes.count)
        }
        guard let parsed else { return nil }
        guard isP256(parsed) else {
            EVP_PKEY_free(parsed)
            return nil
        }
        key = parsed
    }

    deinit { EVP_PKEY_free(key) }

    /// A signature can be rewritten as another valid one, so nothing may be told apart by its signature.
    package func verifies(_ signature: [UInt8], digest: [UInt8]) -> Bool {
        let context = EVP_PKEY_CTX_new_from_pkey(nil, key, nil)
        defer {
            EVP_PKEY_CTX_free(context)
            ERR_clear_error()
        }
        return EVP_PKEY_verify_init(context) == 1
            && EVP_PKEY_verify(context, signature, signature.count, digest, digest.count) == 1
    }
}

func isP256(_ key: OpaquePointer) -> Bool {
    var curve = [CChar](repeating: 0, count: 32)
    return EVP_PKEY_get_group_name(key, &curve, curve.count, nil) == 1
        && OBJ_sn2nid(curve) == NID_X9_62_prime256v1
}

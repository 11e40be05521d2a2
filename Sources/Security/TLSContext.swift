import COpenSSL

/// What all of a daemon's links share: its identity and the one set of algorithms.
///
/// The algorithms are pinned and chain building is off, which makes a handshake several times cheaper.
package final class TLSContext {
    static let applicationProtocol = Array("peerd/1".utf8)

    let pointer: OpaquePointer

    package init(identity: Identity) throws(SecurityError) {
        pointer = try require(SSL_CTX_new(TLS_method()), "setting up TLS")
        if shim_SSL_CTX_set1_groups_list(pointer, "*X25519MLKEM768:*X25519") != 1 {
            ERR_clear_error()
            try require(shim_SSL_CTX_set1_groups_list(pointer, "X25519") == 1, "choosing X25519")
        }
        let ciphers = Cipher.preferred.map(\.tlsName).joined(separator: ":")
        let offer = [UInt8(Self.applicationProtocol.count)] + Self.applicationProtocol
        try require(
            shim_SSL_CTX_set_min_proto_version(pointer, TLS1_3_VERSION) == 1
                && shim_SSL_CTX_set1_sigalgs_list(pointer, "ecdsa_secp256r1_sha256") == 1
                && SSL_CTX_set_ciphersuites(pointer, ciphers) == 1
                && SSL_CTX_set_alpn_protos(pointer, offer, UInt32(offer.count)) == 0
                && SSL_CTX_set_num_tickets(pointer, 0) == 1
                && SSL_CTX_use_certificate(pointer, identity.certificate.pointer) == 1
                && SSL_CTX_use_PrivateKey(pointer, identity.key) == 1,
            "setting up TLS")
        // Either side's lack of AES instructions chooses ChaCha20.
        SSL_CTX_set_options(
            pointer,
            shim_SSL_OP_NO_TICKET | shim_SSL_OP_CIPHER_SERVER_PREFERENCE | shim_SSL_OP_PRIORITIZE_CHACHA)
        // A compressed certificate escapes the size limit below in some versions (CVE-2025-66199).
        SSL_CTX_set_options(pointer, shim_SSL_OP_NO_CERTIFICATE_COMPRESSION)
        SSL_CTX_clear_options(pointer, shim_SSL_OP_ENABLE_MIDDLEBOX_COMPAT)
        _ = shim_SSL_CTX_set_mode(pointer, Int(SSL_MODE_NO_AUTO_CHAIN) | Int(SSL_MODE_RELEASE_BUFFERS))
        _ = shim_SSL_CTX_set_session_cache_mode(pointer, Int(SSL_SESS_CACHE_OFF))
        _ = shim_SSL_CTX_set_max_cert_list(pointer, 16 << 10)

        // Any certificate will do. OpenSSL still checks the handshake's signature against its key,
        // and that key is the peer.
        SSL_CTX_set_verify(pointer, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nil)
        SSL_CTX_set_cert_verify_callback(pointer, { _, _ in 1 }, nil)
        SSL_CTX_set_alpn_select_cb(
            pointer,
            { _, chosen, chosenLength, offered, offeredLength, _ in
                var rest = UnsafeBufferPointer(start: offered, count: Int(offeredLength))[...]
                while let length = rest.popFirst() {
                    if rest.prefix(Int(length)).elementsEqual(TLSContext.applicationProtocol) {
                        chosen?.pointee = offered?.advanced(by: rest.startIndex)
                        chosenLength?.pointee = UInt8(TLSContext.applicationProtocol.count)
                        return SSL_TLSEXT_ERR_OK
                    }
                    rest = rest.dropFirst(Int(length))
                }
                return SSL_TLSEXT_ERR_ALERT_FATAL
            }, nil)
    }

    deinit { SSL_CTX_free(pointer) }
}

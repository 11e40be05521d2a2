import COpenSSL
import Model

/// One end of a mutual TLS 1.3 connection. It does no I/O: bytes are handed in and taken out.
/// Once it has thrown, `takeOutput` holds the alert, and OpenSSL is not called again:
/// SSL_get_error(3) forbids it.
package final class TLSStream {
    private static let maxRecordBytes = 16 << 10
    /// RFC 8446 §5.5 allows one AES-GCM key 2^24.5 records, and OpenSSL leaves the counting to us.
    private static let recordsPerKey = 1 << 22

    /// Set once the handshake has proved the other side's key.
    package private(set) var peer: PeerID?
    /// The other side has sent close_notify.
    package private(set) var hasEnded = false

    private let ssl: OpaquePointer
    private let buffers = CipherBuffers()
    private var recordsSent = 0
    private var failure: SecurityError?

    /// A client's first flight is ready in `takeOutput`.
    package init(context: TLSContext, isClient: Bool) throws(SecurityError) {
        ssl = try require(SSL_new(context.pointer), "starting TLS")
        let bio = try require(buffers.makeBIO(), "starting TLS")
        SSL_set_bio(ssl, bio, bio)
        if isClient {
            SSL_set_connect_state(ssl)
            try shakeHands()
        } else {
            SSL_set_accept_state(ssl)
        }
    }

    deinit { SSL_free(ssl) }

    /// Returns what can now be decrypted.
    package func receive(_ ciphertext: [UInt8]) throws(SecurityError) -> [UInt8] {
        if let failure { throw failure }
        guard !hasEnded else { return [] }
        buffers.incoming.append(ciphertext)
        if peer == nil { try shakeHands() }
        guard peer != nil, !hasEnded else { return [] }
        // OpenSSL may hold most of one record from earlier input.
        let capacity = buffers.incoming.count + Self.maxRecordBytes
        var status: Int32 = 1
        ERR_clear_error()
        let plaintext = [UInt8](unsafeUninitializedCapacity: capacity) { buffer, filled in
            while status == 1, filled < capacity {
                var count = 0
                status = SSL_read_ex(ssl, buffer.baseAddress?.advanced(by: filled), capacity - filled, &count)
                if status == 1 { filled += count }
            }
        }
        try check(status, "TLS")
        return plaintext
    }

    /// Only once `peer` is set.
    package func send(_ plaintext: [UInt8]) throws(SecurityError) {
        if let failure { throw failure }
        guard !plaintext.isEmpty else { return }
        let records = plaintext.count / Self.maxRecordBytes + 1
        recordsSent += records
        ERR_clear_error()
        if recordsSent > Self.recordsPerKey, SSL_key_update(ssl, SSL_KEY_UPDATE_NOT_REQUESTED) == 1 {
            recordsSent = 0
        }
        buffers.outgoing.reserveCapacity(buffers.outgoing.count + plaintext.count + 32 * records)
        var written = 0
        guard SSL_write_ex(ssl, plaintext, plaintext.count, &written) == 1 else {
            throw fail(during: "encrypting")
        }
    }

    /// Only once `peer` is set. `own` is our ID.
    package func binding(own: PeerID) throws(SecurityError) -> LinkBinding {
        let (peer, label) = (try require(peer, "binding to the link"), "EXPORTER-peerd-link")
        var secret = [UInt8](repeating: 0, count: 32)
        try require(
            SSL_export_keying_material(ssl, &secret, secret.count, label, label.utf8.count, nil, 0, 0) == 1,
            "binding to the link")
        let isListener = SSL_is_server(ssl) == 1
        let suite = String(cString: SSL_CIPHER_get_name(SSL_get_current_cipher(ssl)))
        return LinkBinding(
            cipher: try require(Cipher.allCases.first { $0.tlsName == suite }, "binding to the link"),
            secret: secret, dialler: isListener ? peer : own, listener: isListener ? own : peer)
    }

    /// Sends close_notify.
    package func end() {
        if peer != nil, failure == nil { SSL_shutdown(ssl) }
        ERR_clear_error()
    }

    /// The encrypted bytes that are ready to go out.
    package func takeOutput() -> [UInt8] {
        defer { buffers.outgoing = [] }
        return buffers.outgoing
    }

    private func shakeHands() throws(SecurityError) {
        ERR_clear_error()
        let status = SSL_do_handshake(ssl)
        guard status == 1 else { return try check(status, "the TLS handshake") }
        var chosen: UnsafePointer<UInt8>?
        var length: UInt32 = 0
        SSL_get0_alpn_selected(ssl, &chosen, &length)
        guard
            UnsafeBufferPointer(start: chosen, count: Int(length)).elementsEqual(
                TLSContext.applicationProtocol)
        else { throw SecurityError("the other side speaks TLS, but is no peerd") }
        let certificate = try require(SSL_get1_peer_certificate(ssl), "reading the peer's certificate")
        peer = try require(Certificate(owning: certificate).peerID, "reading the peer's key") as PeerID
    }

    private func check(_ status: Int32, _ operation: String) throws(SecurityError) {
        switch SSL_get_error(ssl, status) {
        case SSL_ERROR_NONE, SSL_ERROR_WANT_READ: break
        case SSL_ERROR_ZERO_RETURN: hasEnded = true
        default: throw fail(during: operation)
        }
    }

    private func fail(during operation: String) -> SecurityError {
        let error = SecurityError(during: operation)
        failure = error
        return error
    }
}

import COpenSSL
import Model

/// Encrypts or decrypts the datagrams of one link in one direction. The counter is the nonce.
package final class DatagramSeal {
    /// The tag that picks the key, the counter, and the cipher's own tag.
    package static let overheadBytes = 32

    /// The first 8 bytes of each datagram. It says which link's key opens it, and nothing else.
    package let tag: UInt64

    private let context: OpaquePointer
    private let isSealing: Bool
    private var counter: UInt64 = 0

    package init(_ binding: LinkBinding, cipher: Cipher, fromDialler: Bool, isSealing: Bool)
        throws(SecurityError)
    {
        let label = "peerd datagram \(fromDialler ? "dialler" : "listener")"
        let material = hmac(key: binding.secret, Array(label.utf8))
        let (algorithm, key) =
            switch cipher {
            case .aes128GCM: (EVP_aes_128_gcm(), Array(material[..<16]))
            case .chacha20Poly1305:
                (EVP_chacha20_poly1305(), hmac(key: binding.secret, Array("\(label) chacha".utf8)))
            }
        tag = material[16..<24].bigEndianValue
        self.isSealing = isSealing
        context = try require(EVP_CIPHER_CTX_new(), "setting up a cipher")
        try require(
            EVP_CipherInit_ex(context, algorithm, nil, key, nil, isSealing ? 1 : 0) == 1,
            "setting up a cipher")
    }

    deinit { EVP_CIPHER_CTX_free(context) }

    package static func tag(of datagram: [UInt8]) -> UInt64? {
        var reader = ByteReader(datagram[...])
        return try? reader.uint64()
    }

    package func seal(_ plaintext: [UInt8]) -> [UInt8]? {
        counter += 1
        var header: [UInt8] = []
        header.append(bigEndian: tag)
        header.append(bigEndian: counter)
        var (check, length) = ([UInt8](repeating: 0, count: 16), Int32(0))
        guard isSealing, let ciphertext = transform(plaintext, header: header),
            EVP_CipherFinal_ex(context, &check, &length) == 1,
            EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, 16, &check) == 1
        else { return nil }
        return header + ciphertext + check
    }

    /// Nil unless the datagram is authentic. It may still be a replay.
    package func open(_ datagram: [UInt8]) -> (counter: UInt64, plaintext: [UInt8])? {
        guard !isSealing, datagram.count > Self.overheadBytes else { return nil }
        defer { ERR_clear_error() }
        var (check, length) = (Array(datagram.suffix(16)), Int32(0))
        guard
            let plaintext = transform(
                Array(datagram.dropFirst(16).dropLast(16)), header: Array(datagram[..<16])),
            EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_TAG, 16, &check) == 1,
            EVP_CipherFinal_ex(context, &check, &length) == 1
        else { return nil }
        return (datagram[8..<16].bigEndianValue, plaintext)
    }

    private func transform(_ input: [UInt8], header: [UInt8]) -> [UInt8]? {
        var (output, length) = ([UInt8](repeating: 0, count: input.count), Int32(0))
        guard EVP_CipherInit_ex(context, nil, nil, nil, [0, 0, 0, 0] + header[8...], -1) == 1,
            EVP_CipherUpdate(context, nil, &length, header, Int32(header.count)) == 1,
            EVP_CipherUpdate(context, &output, &length, input, Int32(input.count)) == 1
        else { return nil }
        return output
    }
}

import COpenSSL

/// SHA-256.
package func sha256(_ bytes: [UInt8]) -> [UInt8] { sha256(slice: bytes[...]) }

package func sha256(slice bytes: ArraySlice<UInt8>) -> [UInt8] {
    var digest = [UInt8](repeating: 0, count: 32)
    // Only a lack of memory fails it, and a digest of zeros must never pass for a real one.
    let status = bytes.withUnsafeBytes {
        EVP_Digest($0.baseAddress, $0.count, &digest, nil, EVP_sha256(), nil)
    }
    precondition(status == 1, "out of memory")
    return digest
}

/// HMAC-SHA-256.
func hmac(key: [UInt8], _ message: [UInt8]) -> [UInt8] {
    var digest = [UInt8](repeating: 0, count: 32)
    // Only a lack of memory fails it, and a digest of zeros must never pass for a real one.
    let result = HMAC(EVP_sha256(), key, Int32(key.count), message, message.count, &digest, nil)
    precondition(result != nil, "out of memory")
    return digest
}

/// Takes the same time wherever they differ, so that the time does not give `expected` away.
func isSameDigest(_ given: [UInt8], as expected: [UInt8]) -> Bool {
    given.count == expected.count && CRYPTO_memcmp(given, expected, expected.count) == 0
}

import COpenSSL

/// The two ciphers that links and datagrams use.
package enum Cipher: CaseIterable, Sendable {
    case aes128GCM
    /// Several times faster than AES on a processor that has no instructions for that, as a Raspberry Pi 4's.
    case chacha20Poly1305

    /// The faster on this processor comes first.
    static var preferred: [Cipher] { hasAESInstructions ? allCases : allCases.reversed() }

    package var tlsName: String {
        switch self {
        case .aes128GCM: "TLS_AES_128_GCM_SHA256"
        case .chacha20Poly1305: "TLS_CHACHA20_POLY1305_SHA256"
        }
    }

    /// From the bits that OpenSSL itself goes by; see OPENSSL_ia32cap(3) and its arm_arch.h.
    private static var hasAESInstructions: Bool {
        let settings = OPENSSL_info(OPENSSL_INFO_CPU_SETTINGS).map { String(cString: $0) } ?? ""
        for (prefix, bit) in [("OPENSSL_ia32cap=0x", 57), ("OPENSSL_armcap=0x", 2)]
        where settings.hasPrefix(prefix) {
            let digits = settings.dropFirst(prefix.count).prefix(while: \.isHexDigit)
            if let capabilities = UInt64(digits, radix: 16) { return capabilities >> bit & 1 == 1 }
        }
        return true
    }
}

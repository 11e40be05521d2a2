import CXXHash
import Model

/// XXH3-128. TLS already authenticates a file's bytes; this checks the disk and resumption at memory speed.
package final class Checksum {
    package static let byteCount = 16

    private let state = XXH3_createState()

    package init() { precondition(XXH3_128bits_reset(state) == XXH_OK, "out of memory") }

    deinit { XXH3_freeState(state) }

    package func add(_ bytes: ArraySlice<UInt8>) {
        _ = bytes.withUnsafeBytes { shim_XXH3_128bits_update(state, $0.baseAddress, $0.count) }
    }

    package var value: [UInt8] {
        let digest = XXH3_128bits_digest(state)
        var bytes: [UInt8] = []
        bytes.append(bigEndian: digest.high64)
        bytes.append(bigEndian: digest.low64)
        return bytes
    }
}

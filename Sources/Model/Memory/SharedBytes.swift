/// Bytes that several buffers hold at once. They are counted once, until the last holder lets go.
package final class SharedBytes {
    package let bytes: [UInt8]

    private let claim: MemoryClaim

    /// `claim` is set to their size.
    package init(_ bytes: [UInt8], claim: MemoryClaim) {
        self.bytes = bytes
        self.claim = claim
        claim.bytes = bytes.count
    }
}

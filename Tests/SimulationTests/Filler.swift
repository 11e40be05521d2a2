import Glibc

/// Random bytes, from which every body and stream is cut.
enum Filler {
    static let maxBytes = 6 << 20

    private static let bytes: [UInt8] = {
        let dice = Dice(seed: 0)
        // A prime, so that no frame or window is a multiple of the period.
        let period = (0..<10_007).map { _ in UInt8(truncatingIfNeeded: dice.bits()) }
        var bytes: [UInt8] = []
        while bytes.count < maxBytes + 2 * period.count { bytes += period }
        return bytes
    }()

    static func cut(_ count: Int, for number: Int) -> ArraySlice<UInt8> {
        bytes[(number * 37 % 10_007)...].prefix(count)
    }
}

extension ArraySlice<UInt8> {
    /// As `==`, which is far too slow in a debug build.
    func isSame(as other: Self) -> Bool {
        guard count == other.count, !isEmpty else { return count == other.count }
        return withUnsafeBytes { ours in
            other.withUnsafeBytes { memcmp(ours.baseAddress!, $0.baseAddress!, count) == 0 }
        }
    }
}

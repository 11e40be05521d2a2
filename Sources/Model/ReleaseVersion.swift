/// The three numbers of a release, as in `0.2.0`.
package struct ReleaseVersion: Hashable, Comparable, Sendable, LosslessStringConvertible {
    private let numbers: [UInt16]

    package init(_ major: UInt16, _ minor: UInt16, _ patch: UInt16) { numbers = [major, minor, patch] }

    package init?(_ text: String) {
        let parts = text.split(separator: ".", maxSplits: 3, omittingEmptySubsequences: false)
        numbers = parts.compactMap { UInt16($0) }
        guard parts.count == 3, numbers.count == 3 else { return nil }
    }

    package var description: String { numbers.map(String.init).joined(separator: ".") }

    package static func < (left: Self, right: Self) -> Bool {
        left.numbers.lexicographicallyPrecedes(right.numbers)
    }
}

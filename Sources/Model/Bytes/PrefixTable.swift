/// Numbers byte strings, so that a decoder which meets one again can look up what it decoded to. No string
/// may be a prefix of another, as is so of values that say where they end. It holds no values, because
/// generic code is slow when another module calls it.
package struct PrefixTable {
    private static let maxEntries = 128
    private static let maxEntryBytes = 512

    private var strings: [[UInt8]] = []
    /// For each string, the one that was wanted after it, which is tried first the next time.
    private var successors: [Int] = []
    private var last = 0

    package init() {}

    /// Finds the string that `input` has at `offset`.
    package mutating func find(in input: ArraySlice<UInt8>, at offset: Int) -> (index: Int, byteCount: Int)? {
        guard !strings.isEmpty else { return nil }
        if !input.has(strings[successors[last]], atOffset: offset) {
            guard let other = strings.firstIndex(where: { input.has($0, atOffset: offset) }) else {
                return nil
            }
            successors[last] = other
        }
        last = successors[last]
        return (last, strings[last].count)
    }

    /// Gives `value` the string's index in `values`. A string that is too long is not kept, and a
    /// full table starts again.
    package mutating func insert<Value>(
        _ bytes: ArraySlice<UInt8>, for value: Value, in values: inout [Value]
    ) {
        guard bytes.count <= Self.maxEntryBytes else { return }
        if strings.count == Self.maxEntries { self = PrefixTable() }
        if !strings.isEmpty { successors[last] = strings.count }
        last = strings.count
        strings.append(Array(bytes))
        successors.append(last)
        values.replaceSubrange(last..., with: [value])
    }
}

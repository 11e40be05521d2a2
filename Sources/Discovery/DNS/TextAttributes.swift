import Model

extension [UInt8] {
    /// The strings of a TXT record that count (RFC 6763 §6.4): those with a key, and only the first for
    /// each key, whatever its case and whether or not it has a value.
    var textAttributes: [ArraySlice<UInt8>] {
        var keys: Set<[UInt8]> = []
        return (lengthPrefixedParts ?? []).filter { string in
            let key = string.prefix { $0 != UInt8(ascii: "=") }.map(\.asciiLowercased)
            return !key.isEmpty && keys.insert(key).inserted
        }
    }
}

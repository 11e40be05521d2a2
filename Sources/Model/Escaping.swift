extension Collection<UInt8> {
    /// Like `String.printable`, with `\xNN` for each byte that is not part of valid UTF-8.
    package var escaped: String {
        if let text = String(validating: self, as: UTF8.self) { return text.printable }
        var result = ""
        var rest = self[...]
        while let first = rest.first {
            let length = first < 0x80 ? 1 : Swift.min(4, (~first).leadingZeroBitCount)
            if let scalar = String(validating: rest.prefix(length), as: UTF8.self) {
                result += scalar.printable
                rest = rest.dropFirst(length)
            } else {
                result += "\\x" + String(first, radix: 16)
                rest = rest.dropFirst()
            }
        }
        return result
    }
}

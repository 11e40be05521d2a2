import Model

extension Collection<UInt8> {
    /// Like `String.printable`, with `\xNN` for each byte that is not part of valid UTF-8.
    var escaped: String {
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

/// A message's body, on one line for people.
enum BodyPreview {
    static let binaryBytes = 64
    static let terminalBytes = 2000

    static func text(of body: [UInt8], onTerminal: Bool) -> String {
        guard let text = String(validating: body, as: UTF8.self) else {
            return body.count <= binaryBytes ? body.escaped : "(\(body.count) bytes of binary data)"
        }
        guard onTerminal, body.count > terminalBytes else { return text.printable }
        var end = terminalBytes
        while UTF8.isContinuation(body[end]) { end -= 1 }
        return "\(body[..<end].escaped)… (\(body.count) bytes in all)"
    }
}

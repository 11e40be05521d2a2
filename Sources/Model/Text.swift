extension String {
    /// The text on one line and harmless to a terminal: control characters, line separators and
    /// bidirectional overrides become backslash escapes.
    package var printable: String {
        guard unicodeScalars.contains(where: \.steersTerminal) else { return self }
        var result = ""
        for scalar in unicodeScalars {
            switch scalar {
            case "\n": result += "\\n"
            case "\r": result += "\\r"
            case "\t": result += "\\t"
            case _ where !scalar.steersTerminal: result.unicodeScalars.append(scalar)
            case _ where scalar.isASCII: result += "\\x" + String(scalar.value, radix: 16).zeroPadded(to: 2)
            default: result += "\\u" + String(scalar.value, radix: 16).zeroPadded(to: 4)
            }
        }
        return result
    }

    /// The text as an error message cites it: printable, in quotes, and cut short if it is long.
    package var quoted: String {
        let start = String(unicodeScalars.prefix(100))
        return "\"\(start.printable)\(start.utf8.count < utf8.count ? "…" : "")\""
    }

    package func zeroPadded(to width: Int) -> String {
        String(repeating: "0", count: Swift.max(0, width - count)) + self
    }

    package var trimmed: String {
        var scalars = unicodeScalars.drop(while: \.properties.isWhitespace)
        while scalars.last?.properties.isWhitespace == true { scalars.removeLast() }
        return String(scalars)
    }

    /// The parts before and after the first `separator`.
    package func cut(at separator: Unicode.Scalar) -> (before: String, after: String)? {
        guard let index = unicodeScalars.firstIndex(of: separator) else { return nil }
        return (String(unicodeScalars[..<index]), String(unicodeScalars[index...].dropFirst()))
    }
}

extension Unicode.Scalar {
    package var isControl: Bool { value < 0x20 || (0x7F...0x9F).contains(value) }

    package var steersTerminal: Bool {
        switch value {
        case 0x061C, 0x200E, 0x200F, 0x2028...0x202E, 0x2066...0x2069: true
        default: isControl
        }
    }
}

extension UInt8 {
    package var asciiLowercased: UInt8 { (65...90).contains(self) ? self + 32 : self }
}

extension [String] {
    /// The first three, and how many more there are.
    package var firstFew: String {
        prefix(3).joined(separator: ", ") + (count > 3 ? " and \(count - 3) more" : "")
    }
}

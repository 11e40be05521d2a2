import Model

extension JSON {
    /// Compact, and always on one line.
    package var text: String {
        var output: [UInt8] = []
        write(to: &output)
        return String(decoding: output, as: UTF8.self)
    }

    /// The text and a newline: one message of the control protocol.
    package var line: [UInt8] {
        var output: [UInt8] = []
        output.reserveCapacity(512)
        write(to: &output)
        output.append(10)
        return output
    }

    func write(to output: inout [UInt8]) {
        switch self {
        case .null: output += "null".utf8
        case .bool(let value): output += (value ? "true" : "false").utf8
        case .integer(let value):
            if value < 0 { output.append(UInt8(ascii: "-")) }
            output.append(decimal: value.magnitude)
        case .number(let value): output += (value.isFinite ? value.description : "null").utf8
        case .verbatim(let text): output += text.utf8
        case .string(let text): Self.write(text, to: &output)
        case .array(let items):
            output.append(UInt8(ascii: "["))
            for (index, item) in items.enumerated() {
                if index > 0 { output.append(UInt8(ascii: ",")) }
                item.write(to: &output)
            }
            output.append(UInt8(ascii: "]"))
        case .object(let object):
            output.append(UInt8(ascii: "{"))
            for (index, member) in object.members.enumerated() {
                if index > 0 { output.append(UInt8(ascii: ",")) }
                Self.write(member.key, to: &output)
                output.append(UInt8(ascii: ":"))
                member.value.write(to: &output)
            }
            output.append(UInt8(ascii: "}"))
        }
    }

    /// Makes room for the longest line before a large value is written. Growing would hold the line twice,
    /// whereas pages that are never written cost nothing.
    static func reserveLine(forBytes count: Int, in output: inout [UInt8]) {
        if count > 2 << 20 { output.reserveCapacity(Limits.controlLineBytes) }
    }

    /// Also escapes what JSON allows raw but a terminal would obey, since people read this output too.
    private static func write(_ text: String, to output: inout [UInt8]) {
        reserveLine(forBytes: text.utf8.count, in: &output)
        output.append(UInt8(ascii: "\""))
        if !text.utf8.isPlainJSON, text.utf8.contains(where: \.mayStartJSONEscape) {
            for scalar in text.unicodeScalars {
                switch scalar {
                case "\"": output += "\\\"".utf8
                case "\\": output += "\\\\".utf8
                case "\n": output += "\\n".utf8
                case "\r": output += "\\r".utf8
                case "\t": output += "\\t".utf8
                case _ where scalar.steersTerminal:
                    output += "\\u".utf8
                    for shift in [12, 8, 4, 0] {
                        let digit = UInt8(scalar.value >> shift & 15)
                        output.append(digit + (digit < 10 ? 48 : 87))
                    }
                default: UTF8.encode(scalar) { output.append($0) }
                }
            }
        } else {
            output.append(text: text)
        }
        output.append(UInt8(ascii: "\""))
    }

    /// How many bytes `text` takes between its quotes.
    static func escapedLength(of text: String) -> Int {
        text.unicodeScalars.reduce(0) { length, scalar in
            switch scalar {
            case "\"", "\\", "\n", "\r", "\t": length + 2
            default: length + (scalar.steersTerminal ? 6 : UTF8.width(scalar))
            }
        }
    }
}

extension EightBytes {
    var marksOfJSONEscapes: UInt64 { marks(below: 0x20) | marks(equalTo: 0x22) | marks(equalTo: 0x5C) }
}

extension Collection<UInt8> {
    /// Printable ASCII that stands between quotes as it is.
    var isPlainJSON: Bool {
        firstOffset { $0.marksOfJSONEscapes | $0.marks(equalTo: 0x7F) | $0.marksOfNonASCII } == nil
    }
}

extension UInt8 {
    /// The last three begin the UTF-8 of every other scalar that steers a terminal.
    fileprivate var mayStartJSONEscape: Bool {
        self < 0x20 || self == 0x22 || self == 0x5C || self == 0x7F || self == 0xC2 || self == 0xD8
            || self == 0xE2
    }
}

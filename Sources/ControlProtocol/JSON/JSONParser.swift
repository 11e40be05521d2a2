import Model

extension JSON {
    /// Reads strict RFC 8259. `maxValues` bounds memory: a value takes far more room than its text.
    package init(parsing bytes: ArraySlice<UInt8>, maxValues: Int = .max) throws(PeerError) {
        var parser = JSONParser(bytes: bytes, position: bytes.startIndex, maxValues: maxValues)
        self = try parser.whole()
    }

    /// The same, but a number that is the outermost object's `id` keeps its spelling, whatever its size.
    package init(parsingRequest bytes: ArraySlice<UInt8>, maxValues: Int = .max) throws(PeerError) {
        var parser = JSONParser(bytes: bytes, position: bytes.startIndex, maxValues: maxValues)
        parser.isRequest = true
        self = try parser.whole()
    }
}

struct JSONParser {
    let bytes: ArraySlice<UInt8>
    var position: Int
    let maxValues: Int
    var valueCount = 0
    var isRequest = false

    var next: UInt8? { position < bytes.endIndex ? bytes[position] : nil }

    func failure(_ expected: String) -> PeerError {
        PeerError(
            .parseError, "not valid JSON: expected \(expected) at byte \(position - bytes.startIndex + 1)")
    }

    mutating func skipSpace() {
        while let byte = next, byte == 32 || byte == 9 || byte == 10 || byte == 13 { position += 1 }
    }

    mutating func skip(_ character: Unicode.Scalar) -> Bool {
        guard next == UInt8(ascii: character) else { return false }
        position += 1
        return true
    }

    mutating func token(_ character: Unicode.Scalar) -> Bool {
        skipSpace()
        return skip(character)
    }

    mutating func whole() throws(PeerError) -> JSON {
        let value = try value(depth: 0)
        skipSpace()
        guard next == nil else { throw failure("the end of the line") }
        return value
    }

    mutating func value(depth: Int, isID: Bool = false) throws(PeerError) -> JSON {
        valueCount += 1
        guard valueCount <= maxValues else {
            throw PeerError(.tooLarge, "the line holds more than the limit of \(maxValues) JSON values")
        }
        if token("\"") { return .string(try string()) }
        if next == UInt8(ascii: "{") || next == UInt8(ascii: "[") {
            guard depth < Limits.controlNesting else {
                throw PeerError(
                    .tooLarge, "the line is nested deeper than the limit of \(Limits.controlNesting)")
            }
            if skip("{") { return .object(try object(depth: depth + 1)) }
            if skip("[") { return .array(try array(depth: depth + 1)) }
        }
        if word("true") { return .bool(true) }
        if word("false") { return .bool(false) }
        if word("null") { return .null }
        return try number(isID: isID)
    }

    mutating func word(_ word: String) -> Bool {
        guard next == word.utf8.first, bytes[position...].starts(with: word.utf8) else { return false }
        position += word.utf8.count
        return true
    }

    mutating func object(depth: Int) throws(PeerError) -> JSONObject {
        var object = JSONObject(capacity: 4)
        try members { parser, key throws(PeerError) in
            let isID = depth == 1 && parser.isRequest && key == "id"
            object.append(key, try parser.value(depth: depth, isID: isID))
        }
        return object
    }

    /// Starts after the opening brace. `readValue` is given each key.
    mutating func members(_ readValue: (inout JSONParser, String) throws(PeerError) -> Void) throws(PeerError)
    {
        if token("}") { return }
        repeat {
            guard token("\"") else { throw failure("a key in double quotes") }
            let key = try string()
            guard token(":") else { throw failure("\":\"") }
            try readValue(&self, key)
        } while token(",")
        guard token("}") else { throw failure("\",\" or \"}\"") }
    }

    mutating func array(depth: Int) throws(PeerError) -> [JSON] {
        var items: [JSON] = []
        if token("]") { return items }
        repeat { items.append(try value(depth: depth)) } while token(",")
        guard token("]") else { throw failure("\",\" or \"]\"") }
        return items
    }

    mutating func digits(_ expected: String) throws(PeerError) {
        let start = position
        while let byte = next, (48...57).contains(byte) { position += 1 }
        guard position > start else { throw failure(expected) }
    }

    mutating func number(isID: Bool) throws(PeerError) -> JSON {
        let start = position
        _ = skip("-")
        if !skip("0") { try digits("a value") }
        if (48...57).contains(bytes[start]), position - start <= 18, next != 46, next?.asciiLowercased != 101
        {
            return .integer((start..<position).reduce(0) { $0 * 10 + Int64(bytes[$1] - 48) })
        }
        if skip(".") { try digits("a digit") }
        if skip("e") || skip("E") {
            _ = skip("+") || skip("-")
            try digits("a digit")
        }
        let text = String(decoding: bytes[start..<position], as: UTF8.self)
        if let integer = Int64(text), !(isID && text == "-0") { return .integer(integer) }
        if isID { return .verbatim(text) }
        guard let number = Double(text), number.isFinite else { throw failure("a smaller number") }
        return .number(number)
    }

    /// What `convert` makes of the rest of a string that is all ASCII and has no escape. For any other,
    /// nothing is read.
    @inline(__always)
    mutating func plainString<Value>(_ convert: (UnsafeBufferPointer<UInt8>) -> Value) -> Value? {
        let start = position - bytes.startIndex
        let end = bytes.firstOffset(skipping: start) { $0.marksOfJSONEscapes | $0.marksOfNonASCII }
        guard let end, bytes[bytes.startIndex + end] == UInt8(ascii: "\"") else { return nil }
        position += end - start + 1
        return bytes.withUnsafeBufferPointer { convert(UnsafeBufferPointer(rebasing: $0[start..<end])) }
    }

    /// Starts after the opening quote.
    mutating func string() throws(PeerError) -> String {
        if let plain = plainString({ String(decoding: $0, as: UTF8.self) }) { return plain }
        var unescaped: [UInt8] = []
        while true {
            let start = position
            position += bytes[start...].firstOffset(of: \.marksOfJSONEscapes) ?? bytes.endIndex - start
            let run = bytes[start..<position]
            if skip("\"") {
                if !unescaped.isEmpty { unescaped += run }
                guard let text = String(validating: unescaped.isEmpty ? run : unescaped[...], as: UTF8.self)
                else { throw failure("UTF-8 in the string that ends") }
                return text
            }
            guard skip("\\") else { throw failure(next == nil ? "a closing quote" : "an escape") }
            unescaped += run
            UTF8.encode(try escape()) { unescaped.append($0) }
        }
    }

    mutating func escape() throws(PeerError) -> Unicode.Scalar {
        if skip("n") { return "\n" }
        if skip("\"") { return "\"" }
        if skip("\\") { return "\\" }
        if skip("t") { return "\t" }
        if skip("r") { return "\r" }
        if skip("/") { return "/" }
        if skip("b") { return "\u{8}" }
        if skip("f") { return "\u{C}" }
        guard skip("u") else { throw failure("a valid escape") }
        var code = try codeUnit()
        if (0xD800..<0xDC00).contains(code), skip("\\"), skip("u") {
            let low = try codeUnit()
            if (0xDC00..<0xE000).contains(low) { code = 0x10000 + (code - 0xD800) << 10 + (low - 0xDC00) }
        }
        guard let scalar = Unicode.Scalar(code) else { throw failure("both halves of a surrogate pair") }
        return scalar
    }

    mutating func codeUnit() throws(PeerError) -> UInt32 {
        var code: UInt32 = 0
        for _ in 0..<4 {
            switch next?.asciiLowercased ?? 0 {
            case let digit where (48...57).contains(digit): code = code << 4 | UInt32(digit - 48)
            case let letter where (97...102).contains(letter): code = code << 4 | UInt32(letter - 87)
            default: throw failure("a hexadecimal digit")
            }
            position += 1
        }
        return code
    }
}

import Model

/// A request's line, with holes where its `id` and its body were. A line that fits is the same request
/// but for those two, so whoever has checked the first need not parse or check the rest of it again.
package struct RequestPattern {
    private enum Hole { case id, text, base64 }

    private var parts: [(literal: [UInt8], hole: Hole)] = []
    private var ending: [UInt8] = []

    /// Nil unless the line has one body, and one `id` at most.
    package init?(_ line: ArraySlice<UInt8>) {
        var parser = JSONParser(bytes: line, position: line.startIndex, maxValues: .max)
        var (start, parts) = (line.startIndex, parts)
        func read(_ hole: Hole?, with parser: inout JSONParser) throws(PeerError) {
            parser.skipSpace()
            if let hole { parts.append((Array(line[start..<parser.position]), hole)) }
            _ = try parser.value(depth: 0, isID: hole == .id)
            if hole != nil { start = parser.position }
        }
        guard parser.token("{") else { return nil }
        do {
            try parser.members { parser, key throws(PeerError) in
                guard key == "params", parser.token("{") else {
                    return try read(key == "id" ? .id : nil, with: &parser)
                }
                try parser.members { parser, key throws(PeerError) in
                    try read(key == "body" ? .text : key == "body_base64" ? .base64 : nil, with: &parser)
                }
            }
        } catch {
            return nil
        }
        guard parts.count(where: { $0.hole != .id }) == 1, parts.count <= 2 else { return nil }
        (self.parts, ending) = (parts, Array(line[start...]))
    }

    /// Nil if the line differs in any other way, or what is in a hole is not valid there.
    package func match(_ line: ArraySlice<UInt8>) -> (id: JSON?, body: [UInt8])? {
        var parser = JSONParser(bytes: line, position: line.startIndex, maxValues: 1)
        var (id, body): (JSON?, [UInt8]?)
        for (literal, hole) in parts {
            guard line.has(literal, atOffset: parser.position - line.startIndex) else { return nil }
            parser.position += literal.count
            if hole == .id {
                id = Self.id(with: &parser)
                if id == nil { return nil }
            } else {
                body = Self.body(isBase64: hole == .base64, with: &parser)
                if body == nil { return nil }
            }
        }
        guard let body, line.endIndex - parser.position == ending.count,
            line.has(ending, atOffset: line.count - ending.count)
        else { return nil }
        return (id, body)
    }

    private static func id(with parser: inout JSONParser) -> JSON? {
        let id: JSON? = try? parser.skip("\"") ? .string(parser.string()) : parser.number(isID: true)
        return id.flatMap { Request.isTooLong(id: $0) ? nil : $0 }
    }

    private static func body(isBase64: Bool, with parser: inout JSONParser) -> [UInt8]? {
        guard parser.skip("\"") else { return nil }
        if !isBase64, let plain = parser.plainString() { return Array(plain) }
        return (try? parser.string()).flatMap { isBase64 ? Base64.decode($0) : Array($0.utf8) }
    }
}

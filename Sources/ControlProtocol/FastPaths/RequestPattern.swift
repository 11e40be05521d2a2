import Model

/// The line of a `message.send`, with holes for its `id`, body, topic, key and `to`. A line that fits is the
/// same request but for those, so whoever has checked the first need not parse or check the rest of it again.
package struct RequestPattern {
    /// The value of `to`. Lines that spell it alike share one, as a rule.
    package final class Names {
        package let names: [String]

        fileprivate init(_ names: [String]) { self.names = names }
    }

    /// What a line has in the holes, each within its limits. Nil is for a hole that the pattern lacks.
    package struct Match {
        package fileprivate(set) var id: JSON?
        package fileprivate(set) var body: [UInt8] = []
        package fileprivate(set) var topic: Topic?
        package fileprivate(set) var key: String?
        package fileprivate(set) var to: Names?
    }

    private enum Hole: String {
        case id, topic, key, to
        case text = "body"
        case base64 = "body_base64"
    }

    private let parts: [(literal: [UInt8], hole: Hole)]
    private let ending: [UInt8]
    /// Topics and recipients come again and again, so each spelling is decoded once, with
    /// the literal before it.
    private var topicSpellings = PrefixTable()
    private var topics: [Topic] = []
    private var recipientSpellings = PrefixTable()
    private var recipients: [Names] = []

    /// Nil unless the line has one body, no hole twice, and a valid value in each.
    /// With `fixesAddress`, the topic and `to` are no holes, which is faster.
    package init?(_ line: ArraySlice<UInt8>, fixesAddress: Bool = false) {
        var parser = JSONParser(bytes: line, position: line.startIndex, maxValues: .max)
        var start = line.startIndex
        var parts: [(literal: [UInt8], hole: Hole)] = []
        var parameterCount = 0
        func read(_ hole: Hole?, with parser: inout JSONParser) throws(PeerError) {
            parser.skipSpace()
            if let hole { parts.append((Array(line[start..<parser.position]), hole)) }
            _ = try parser.value(depth: 0, isID: hole == .id)
            if hole != nil { start = parser.position }
        }
        guard parser.token("{") else { return nil }
        do {
            try parser.members { parser, key throws(PeerError) in
                if key == "params" { parameterCount += 1 }
                guard key == "params", parser.token("{") else {
                    return try read(key == "id" ? .id : nil, with: &parser)
                }
                try parser.members { parser, key throws(PeerError) in
                    let isLiteral = key == "id" || (fixesAddress && (key == "to" || key == "topic"))
                    try read(isLiteral ? nil : Hole(rawValue: key), with: &parser)
                }
            }
        } catch {
            return nil
        }
        let holes = Set(parts.map(\.hole))
        guard parameterCount == 1, holes.count == parts.count,
            holes.contains(.text) != holes.contains(.base64)
        else {
            return nil
        }
        self.parts = parts
        ending = Array(line[start...])
        guard match(line) != nil else { return nil }
    }

    /// Nil if the line differs in any other way, or what is in a hole is not valid there.
    package mutating func match(_ line: ArraySlice<UInt8>) -> Match? {
        var parser = JSONParser(bytes: line, position: line.startIndex, maxValues: Limits.namedRecipients + 1)
        var match = Match()
        for index in parts.indices {
            let hole = parts[index].hole
            let offset = parser.position - line.startIndex
            if hole == .topic, let known = topicSpellings.find(in: line, at: offset) {
                match.topic = topics[known.index]
                parser.position += known.byteCount
            } else if hole == .to, let known = recipientSpellings.find(in: line, at: offset) {
                match.to = recipients[known.index]
                parser.position += known.byteCount
            } else {
                guard line.has(parts[index].literal, atOffset: offset) else { return nil }
                let start = parser.position
                parser.position += parts[index].literal.count
                guard fill(hole, of: &match, from: start, with: &parser) else { return nil }
            }
        }
        let isWhole =
            line.endIndex - parser.position == ending.count
            && line.has(ending, atOffset: line.count - ending.count)
        return isWhole ? match : nil
    }

    /// `start` is where the literal before the hole began.
    private mutating func fill(
        _ hole: Hole, of match: inout Match, from start: Int, with parser: inout JSONParser
    ) -> Bool {
        switch hole {
        case .id:
            let isText = parser.skip("\"")
            match.id = isText ? (try? parser.string()).map(JSON.string) : try? parser.number(isID: true)
            return match.id.map(Request.isTooLong) == false
        case .text, .base64:
            guard let body = Self.body(isBase64: hole == .base64, with: &parser) else { return false }
            match.body = body
        case .key:
            match.key = parser.skip("\"") ? try? parser.string() : nil
            return (1...Limits.keyBytes).contains(match.key?.utf8.count ?? 0)
        case .topic:
            guard let topic = try? Topic(json: parser.value(depth: 0, isID: false)) else { return false }
            topicSpellings.insert(parser.bytes[start..<parser.position], for: topic, in: &topics)
            match.topic = topic
        case .to:
            guard let names = try? [String](json: parser.value(depth: 0, isID: false)),
                (1...Limits.namedRecipients).contains(names.count),
                names.allSatisfy({ $0.utf8.count <= Limits.peerQueryBytes })
            else { return false }
            let to = Names(names)
            recipientSpellings.insert(parser.bytes[start..<parser.position], for: to, in: &recipients)
            match.to = to
        }
        return true
    }

    private static func body(isBase64: Bool, with parser: inout JSONParser) -> [UInt8]? {
        guard parser.skip("\"") else { return nil }
        if !isBase64, let plain = parser.plainString({ Array($0) }) { return plain }
        return (try? parser.string()).flatMap { isBase64 ? Base64.decode($0) : Array($0.utf8) }
    }
}

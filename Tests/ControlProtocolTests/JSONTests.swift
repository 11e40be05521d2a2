import ControlProtocol
import Foundation
import Model
import TestSupport
import Testing

/// A JSON value as Foundation reads and writes it.
private indirect enum Reference: Codable, Equatable {
    case null
    case bool(Bool)
    case integer(Int64)
    case number(Double)
    case string(String)
    case array([Reference])
    case object([String: Reference])

    init(_ json: JSON) {
        switch json {
        case .null: self = .null
        case .bool(let value): self = .bool(value)
        case .integer(let value): self = .integer(value)
        case .number(let value): self = .number(value)
        case .verbatim(let value), .string(let value): self = .string(value)
        case .array(let items): self = .array(items.map(Reference.init))
        case .object(let object):
            self = .object(Dictionary(object.members.map { ($0.key, Reference($0.value)) }) { $1 })
        }
    }

    init(from decoder: any Decoder) throws {
        let value = try decoder.singleValueContainer()
        let scalar: Reference? =
            (try? .bool(value.decode(Bool.self))) ?? (try? .integer(value.decode(Int64.self)))
            ?? (try? .number(value.decode(Double.self))) ?? (try? .string(value.decode(String.self)))
        self =
            try value.decodeNil()
            ? .null
            : scalar ?? (try? .array(value.decode([Reference].self)))
                ?? .object(value.decode([String: Reference].self))
    }

    func encode(to encoder: any Encoder) throws {
        var container = encoder.singleValueContainer()
        switch self {
        case .null: try container.encodeNil()
        case .bool(let value): try container.encode(value)
        case .integer(let value): try container.encode(value)
        case .number(let value): try container.encode(value)
        case .string(let value): try container.encode(value)
        case .array(let value): try container.encode(value)
        case .object(let value): try container.encode(value)
        }
    }
}

extension SeededRandom {
    fileprivate mutating func text() -> String {
        let scalars = Array("az \"\\/\n\r\t\0\u{8}\u{C}\u{1B}\u{7F}\u{9B}é\u{61C}\u{2028}日😀".unicodeScalars)
        return (0..<next() % 8).map { _ in String(scalars[Int(next() >> 1) % scalars.count]) }.joined()
    }

    fileprivate mutating func json(depth: Int = 0) -> JSON {
        switch depth == 0 ? 5 + next() % 2 : next() % (depth < 4 ? 7 : 5) {
        case 0: .null
        case 1: .bool(next() % 2 == 0)
        case 2: .integer(Int64(truncatingIfNeeded: next()) >> (next() % 64))
        case 3: .number(Double.random(in: -1...1, using: &self) * pow(10, 4 - Double(next() % 30)))
        case 4: .string(text())
        case 5: .array((0..<next() % 5).map { _ in json(depth: depth + 1) })
        default:
            .object(
                (0..<next() % 5).reduce(into: [:]) { $0.append("\($1)" + text(), json(depth: depth + 1)) })
        }
    }
}

struct JSONTests {
    static func parse(_ text: String) throws(PeerError) -> JSON { try JSON(parsing: Array(text.utf8)[...]) }

    @Test func randomValuesCrossToFoundationAndBack() throws {
        var random = SeededRandom(seed: 1)
        let encoder = JSONEncoder()
        encoder.outputFormatting = .prettyPrinted
        for _ in 0..<300 {
            let value = random.json()
            #expect(try Self.parse(value.text) == value)
            #expect(value.text.printable == value.text)
            #expect(try JSONDecoder().decode(Reference.self, from: Data(value.line)) == Reference(value))
            let theirs = Array(try encoder.encode(Reference(value)))
            #expect(Reference(try JSON(parsing: theirs[...])) == Reference(value))
        }
    }

    @Test func whatIsAcceptedOfDamagedTextFoundationAcceptsToo() {
        var random = SeededRandom(seed: 2)
        for _ in 0..<2000 {
            var line = random.json().line
            line[.random(in: line.indices, using: &random)] = .random(in: 0...255, using: &random)
            guard (try? JSON(parsing: line[...])) != nil else { continue }
            #expect(throws: Never.self) { try JSONDecoder().decode(Reference.self, from: Data(line)) }
        }
    }

    @Test(arguments: [
        (#""\ud83d\uDE00\u00e9\/""#, JSON.string("😀é/")), ("-9223372036854775808", .integer(.min)),
        ("9223372036854775808", .number(0x1p63)), ("1E+2", .number(100)), (" [ ]\r", .array([])),
    ])
    func unusualSpellingsAreRead(text: String, value: JSON) throws { #expect(try Self.parse(text) == value) }

    @Test(arguments: [
        "", "{", "[1,]", "[1 2]", #"{"a":1,}"#, #"{"a"}"#, "{a:1}", "{} {}", "01", "-", "+1", "1.", ".5",
        "1e",
        "1e999", "NaN", "tru", "'a'", "\"a", "\"\n\"", #""\x41""#, #""\u12""#, #""\ud83d""#, #""\ude00""#,
        #""\ud83d\u0041""#, #""\ud83d\n""#, "\"\\",
    ])
    func badTextIsAParseError(text: String) {
        #expect(thrown(PeerError.self) { try Self.parse(text) }?.name == .parseError)
    }

    @Test(arguments: [[0xFF], [0xC0, 0x80], [0xED, 0xA0, 0x80], [0xE2, 0x82]] as [[UInt8]])
    func stringsMustBeUTF8(bytes: [UInt8]) {
        #expect(throws: PeerError.self) { try JSON(parsing: ([34] + bytes + [34])[...]) }
    }

    @Test func depthAndBreadthAreBounded() throws {
        let nested = { String(repeating: "[", count: $0) + String(repeating: "]", count: $0) }
        _ = try Self.parse(nested(Limits.controlNesting))
        #expect(thrown(PeerError.self) { try Self.parse(nested(100_000)) }?.name == .tooLarge)
        #expect(throws: PeerError.self) { try JSON(parsing: Array("[1,2,3]".utf8)[...], maxValues: 3) }
    }

    @Test(arguments: [JSON.integer(-1), .number(1.5), .number(1e300), .string("1")])
    func aBadMemberIsNamed(value: JSON) {
        let object: JSONObject = ["limit": value]
        let error = thrown(PeerError.self) { try object.required("limit", as: Int.self) }
        #expect(error?.message.hasPrefix("\"limit\": expected") == true)
    }

    /// A combining mark makes one character with the sign before it.
    @Test(arguments: ["a=b", "a=\u{301}b"])
    func anInfoKeyHoldsNoEqualsSign(key: String) {
        #expect(throws: PeerError.self) { try DiscoveryInfo(fields: [key: "c"]) }
    }

    @Test(arguments: [([], "body"), ([104, 0, 10], "body"), ([255], "body_base64")] as [([UInt8], String)])
    func bytesTravelAsTextWhereTheyCan(bytes: [UInt8], key: String) throws {
        var object = JSONObject()
        object.appendBytes(bytes, as: "body")
        #expect(object.members.map(\.key) == [key])
        #expect(try JSONObject(json: Self.parse(object.json.text)).bytes("body") == bytes)
    }
}

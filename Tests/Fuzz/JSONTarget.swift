import Model

@testable import ControlProtocol

/// A control line: parsed, written back, and each value in it converted to each type of parameter.
enum JSONTarget: FuzzTarget {
    static let name = "json"

    static var words: [[UInt8]] {
        let syntax = ["true", "false", "null", #""":"#, "[]", "{}", "e308", "e-9", "-0", ".5", "="]
        let escapes = [#"\u0000"#, #"\ud83d"#, #"\ude00"#, #"\u2028"#, #"\n"#, #"\""#]
        return (syntax + escapes + String.awkward + ["9223372036854775807", "_base64"]).map(\.bytes)
    }

    private static let peer = PeerID(bytes: [UInt8](repeating: 7, count: PeerID.byteCount))!

    private static var types: [any JSONConvertible.Type] {
        [
            Bool.self, Int.self, Double.self, [String].self, Duration.self, Timestamp.self, PeerID.self,
            DisplayName.self, Label.self, Topic.self, DiscoveryInfo.self, Delivery.self, SessionState.self,
            CallFailure.self, DaemonLine.self, ReceivedMessage.self, SendOutcome.self,
        ]
    }

    static func seeds() -> [[UInt8]] {
        let failure = CallFailure(PeerError(.timeout, "late"), details: ["results": [1]])
        let others = [
            #"{"room":"1","Room":"é"}"#, #"{"a=b":"c"}"#, #"[-1,2.5e3,1e19,"\ud83d\ude00\t",[[null]],true]"#,
        ]
        return (PatternTarget.requests + others).map(\.bytes) + [
            DaemonLine.reply(id: .integer(1), .failure(failure)).json.line, event(body: [0xFF]).line,
            SendOutcome {
                $0.peer = peer
                $0.name = "bob"
                $0.status = .delivered
            }.json.line,
        ]
    }

    static func run(_ input: [UInt8]) throws {
        try checkBody(input)
        let value: JSON
        do {
            // Not from index 0, as a line seldom is.
            value = try JSON(parsing: ([0x22] + input + [0x22]).dropFirst().dropLast(), maxValues: 200)
        } catch {
            return check([.parseError, .tooLarge].contains(error.name), "a refusal has one of two names")
        }
        check(String(validating: input, as: UTF8.self) != nil, "only UTF-8 is accepted")
        checkPrintable(value.text)
        let again = try JSON(parsing: value.line[...])
        check(again == value && again.line == value.line, "a value reads back")
        try visit(value, depth: 0)
    }

    private static func visit(_ value: JSON, depth: Int) throws {
        check(depth <= Limits.controlNesting, "nesting is bounded")
        for type in types { try convert(value, to: type) }
        switch value {
        case .string(let text):
            check(JSON.escapedLength(of: text) == value.line.count - 3, "a string's length is foreseen")
        case .array(let items): for item in items { try visit(item, depth: depth + 1) }
        case .object(let object):
            _ = try? Methods.messageSend.parameters(from: object)
            for pair in (try? DiscoveryInfo(fields: object))?.pairs ?? [] {
                check(object[pair.key] == .string(pair.value), "info holds only the pairs that were given")
            }
            for member in object.members { try visit(member.value, depth: depth + 1) }
        default: break
        }
    }

    private static func convert<Value: JSONConvertible>(_ value: JSON, to _: Value.Type) throws {
        let converted: JSON
        do {
            converted = try Value(json: value).json
        } catch {
            return checkPrintable(error.message)
        }
        check(try Value(json: converted).json == converted, "a parameter reads back")
    }

    /// Any bytes survive as a body, and the fast writer of events agrees with the general one.
    private static func checkBody(_ body: [UInt8]) throws {
        var fast: [UInt8] = []
        let message = Message(id: MessageID(run: Nonce(1), counter: 2), topic: .none, body: body)
        MessageEventWriter(
            like: message, from: peer, name: "bob", trusted: true, delivery: .stored,
            time: Timestamp(unixMilliseconds: 0)
        ).write(message, seq: 3, to: &fast)
        check(fast == event(body: body).line, "both writers of events agree")
        let params: JSONObject = try JSONObject(json: JSON(parsing: fast[...])).required("params")
        check(try params.bytes("body") == body, "a body reads back")
    }

    private static func event(body: [UInt8]) -> JSON {
        let message = ReceivedMessage {
            $0.seq = 3
            $0.id = "0000000000000001-2"
            $0.from = peer
            $0.name = "bob"
            $0.trusted = true
            $0.body = body
        }
        return DaemonLine.event(message.fields).json
    }
}

import ControlProtocol
import Model

/// A request, and edits to it: whatever fits its `RequestPattern` must mean the same to the general parser.
enum PatternTarget: FuzzTarget {
    private struct Parts {
        let rest: [UInt8]
        let id: JSON?
        let send: SendParameters

        init(_ line: [UInt8]) throws {
            var request = try JSONObject(json: JSON(parsingRequest: line[...]))
            var params: JSONObject = try request.required("params")
            id = request["id"]
            send = try SendParameters(fields: params)
            for hole in ["body", "body_base64", "topic", "key", "to"] { params[hole] = nil }
            for member in ["id", "params"] { request[member] = nil }
            rest = request.json.line + params.json.line
        }
    }

    static let name = "pattern"
    static let maxBytes = 2048

    static var words: [[UInt8]] {
        JSONTarget.words
            + [#""id":1,"#, #""params":{},"#, #""body":"x","#, #""body_base64":null,"#, #"\u0062"#].map(
                \.bytes)
    }

    static let requests = [
        #"{"id":12,"method":"message.send","params":{"to":["bob"],"body":"hello, world","topic":"a","key":"k","timeout":1.5}}"#,
        #" { "params" : { "body" : "a\né\u0041" , "to" : "body" } , "method" : "m" , "id" : "x" } "#,
        #"{"method":"m","other":{"id":1,"body":"x"},"params":{"body_base64":"aGVsbG8=","id":2}}"#,
    ]

    /// In an edit, the code is where, the argument is how many bytes go, and the payload replaces them.
    static func seeds() -> [[UInt8]] {
        requests.map { request in
            let edits = [7, 26, 70, 84].map { Step(code: $0, 1, "7".bytes) }
            return ([Step(code: 0, 0, request.bytes)] + edits).encoded
        }
    }

    static func run(_ input: [UInt8]) throws {
        let steps = Step.all(in: input).prefix(16)
        // The daemon keeps a pattern only of a request that it has carried out.
        guard let line = steps.first?.payload, var pattern = RequestPattern(([0] + line).dropFirst()),
            let original = try? Parts(line)
        else { return }
        let edited = steps.dropFirst().map { edit in
            Array(line.prefix(Int(edit.code))) + edit.payload
                + line.dropFirst(Int(edit.code) + Int(edit.argument))
        }
        for other in [line] + edited {
            guard let match = pattern.match(([0, 0] + other + [0x7D]).dropFirst(2).dropLast()) else {
                continue
            }
            let slow = try Parts(other)
            check(slow.rest == original.rest, "a line that fits differs only in its holes")
            check(
                slow.id?.line == match.id?.line && slow.send.body == match.body,
                "both parsers read the same ID and body")
            check(
                slow.send.topic == (match.topic ?? Topic.none) && slow.send.key == match.key
                    && slow.send.recipients.to == match.to?.names,
                "both parsers read the same topic, key and recipients")
        }
    }
}

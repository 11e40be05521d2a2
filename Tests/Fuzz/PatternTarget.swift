import ControlProtocol
import Model

/// A request, and edits to it: whatever fits its `RequestPattern` must mean the same to the general parser.
enum PatternTarget: FuzzTarget {
    private struct Parts {
        let rest: [UInt8]
        let id: JSON?
        let body: [UInt8]

        init(_ line: [UInt8]) throws {
            var request = try JSONObject(json: JSON(parsingRequest: line[...]))
            var params: JSONObject = try request.required("params")
            (id, body) = (request["id"], try params.requiredBytes("body"))
            (request["id"], request["params"], params["body"], params["body_base64"]) = (nil, nil, nil, nil)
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
        #"{"id":12,"method":"message.send","params":{"to":["bob"],"body":"hello, world","timeout":1.5}}"#,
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
        guard let line = steps.first?.payload, let pattern = RequestPattern(([0] + line).dropFirst()),
            let original = try? Parts(line)
        else { return }
        let edited = steps.dropFirst().map { edit in
            Array(line.prefix(Int(edit.code))) + edit.payload
                + line.dropFirst(Int(edit.code) + Int(edit.argument))
        }
        for other in [line] + edited {
            guard let (id, body) = pattern.match(([0, 0] + other + [0x7D]).dropFirst(2).dropLast()) else {
                continue
            }
            let slow = try Parts(other)
            check(slow.rest == original.rest, "a line that fits differs only in its holes")
            check(slow.id?.line == id?.line && slow.body == body, "both parsers read the same in the holes")
        }
    }
}

import ControlProtocol
import Model
import Testing

/// Each fast path against the general code that it stands in for.
struct FastPathTests {
    private static let bodies: [[UInt8]] =
        ["", "plain text of more than eight bytes", "a \"quote\"\n", "café \u{202E}", "\u{7F}", "\\"].map {
            Array($0.utf8)
        }
        + [[0], [0xFF, 0xFE]]
    private let peer = PeerID(bytes: [UInt8](repeating: 7, count: 32))!

    @Test(arguments: bodies, [nil, 12] as [Int?])
    func eventsAreTheSameBytes(body: [UInt8], seq: Int?) throws {
        let (id, time) = (
            MessageID(run: Nonce(0xAB), counter: 34), Timestamp(unixMilliseconds: 1_700_000_000_123)
        )
        let writer = MessageEventWriter(
            run: id.run, from: peer, name: "b\"öb", trusted: true, topic: "a/\\", delivery: .live, time: time)
        let files = [
            nil, AnnouncedFile(path: body, isFolder: nil),
            AnnouncedFile(path: body, isFolder: true, isGone: true),
        ]
        for file in files {
            var fast: [UInt8] = []
            writer.write(Message(id: id, topic: .none, body: body, file: file), seq: seq, to: &fast)
            let event = ReceivedMessage(
                seq: seq, id: id.description, from: peer, name: "b\"öb", trusted: true, topic: "a/\\",
                delivery: .live,
                body: body, time: time, file: file)
            #expect(fast == DaemonLine.event(event.fields).json.line)
        }
    }

    @Test(arguments: [JSON.integer(-5), .verbatimNumber("1.50"), .string("x\"y")])
    func repliesAreTheSameBytes(id: JSON) {
        let outcome = SendOutcome(peer: peer, name: "b\"öb", status: .delivered)
        var fast: [UInt8] = []
        SendReplyWriter(run: Nonce(9), outcome: outcome).write(id: id, counter: 3, to: &fast)
        let result: JSONObject = [
            "id": MessageID(run: Nonce(9), counter: 3).description, "results": [outcome],
        ]
        #expect(fast == DaemonLine.reply(id: id, .success(result)).json.line)
    }

    private static let requests = [
        #"{"id":12,"method":"message.send","params":{"to":"bob","body":"hello, world"}}"#,
        #" { "params" : { "body" : "a\né\u0041" , "to" : "body" } , "method" : "m" , "id" : "x" } "#,
        #"{"method":"m","other":{"id":1,"body":"x"},"params":{"body_base64":"aGVsbG8=","id":2}}"#,
    ]

    @Test(arguments: requests)
    func aLineThatFitsIsTheSameRequestButForItsHoles(text: String) throws {
        func parts(_ line: [UInt8]) throws -> (rest: [JSONObject], id: JSON?, body: [UInt8]) {
            var request = try JSONObject(json: JSON(parsingRequest: line[...]))
            var params: JSONObject = try request.required("params")
            let (id, body) = (request["id"], try params.requiredBytes("body"))
            (request["id"], request["params"], params["body"], params["body_base64"]) = (nil, nil, nil, nil)
            return ([request, params], id, body)
        }
        let original = Array(text.utf8)
        let pattern = try #require(RequestPattern(original[...]))
        var (random, fitted) = (SeededRandom(seed: 1), 0)
        for _ in 0..<4000 {
            var line = original
            let start = Int.random(in: 0...line.count, using: &random)
            let end = min(line.count, start + Int.random(in: 0...2, using: &random))
            let bytes = (0..<Int.random(in: 0...2, using: &random)).compactMap { _ in
                (Array(#"019-.e"\ ,}nA="#.utf8) + [0, 0xC3]).randomElement(using: &random)
            }
            line.replaceSubrange(start..<end, with: bytes)
            guard let (id, body) = pattern.match(line[...]) else { continue }
            let slow = try parts(line)
            #expect(try slow.rest == parts(original).rest && slow.id == id && slow.body == body)
            if line != original { fitted += 1 }
        }
        #expect(fitted > 10)
    }

    @Test(arguments: [
        #"{"params":{}}"#, #"{"params":{"body":"a","body":"b"}}"#, #"{"id":1,"id":2,"params":{"body":"a"}}"#,
        #"{"params":{"body":null,"body_base64":""}}"#, "[]",
    ])
    func aLineWithUnclearHolesGivesNoPattern(text: String) {
        #expect(RequestPattern(Array(text.utf8)[...]) == nil)
    }
}

import ControlProtocol
import Model
import Testing

/// Each fast path against the general code that it stands in for.
struct FastPathTests {
    private static let bodies: [[UInt8]] =
        ["", "plain text of more than eight bytes", "a \"quote\"\n", "café \u{202E}", "\u{7F}", "\\"].map {
            Array($0.utf8)
        }
        + [[0], [0xFF, 0xFE], Array(repeating: 0xFF, count: 100_000)]
    private let peer = PeerID(bytes: [UInt8](repeating: 7, count: 32))!

    @Test(arguments: bodies, [nil, 12] as [Int?])
    func eventsAreTheSameBytes(body: [UInt8], seq: Int?) throws {
        let id = MessageID(run: Nonce(0xAB), counter: 34)
        let time = Timestamp(unixMilliseconds: 1_700_000_000_123)
        let topics = [try Topic("a/\\"), try Topic("\"öther"), .none]
        let writer = MessageEventWriter(
            like: Message(id: id, topic: topics[0], body: []), from: peer, name: "b\"öb", trusted: true,
            delivery: .live, time: time)
        let files = [
            nil, AnnouncedFile(path: body, isFolder: nil),
            AnnouncedFile(path: body, isFolder: true, isGone: true),
        ]
        for file in files {
            for topic in topics {
                var fast: [UInt8] = []
                writer.write(Message(id: id, topic: topic, body: body, file: file), seq: seq, to: &fast)
                let event = ReceivedMessage {
                    $0.seq = seq
                    $0.id = id.description
                    $0.from = peer
                    $0.name = "b\"öb"
                    $0.trusted = true
                    $0.topic = topic.text
                    $0.delivery = .live
                    $0.body = body
                    $0.time = time
                    $0.file = file
                }
                #expect(fast == DaemonLine.event(event.fields).json.line)
            }
        }
    }

    @Test(arguments: [JSON.integer(-5), .verbatim("1.50"), .string("x\"y")], [0, 1])
    func repliesAreTheSameBytes(id: JSON, leftOutCount: Int) {
        let outcome = SendOutcome {
            $0.peer = peer
            $0.name = "b\"öb"
            $0.status = .delivered
        }
        let reply = SendReply {
            $0.id = MessageID(run: Nonce(9), counter: 3).description
            $0.results = [outcome, outcome]
            $0.leftOut = Array(repeating: outcome, count: leftOutCount)
        }
        var fast: [UInt8] = []
        SendReplyWriter(run: Nonce(9), like: reply).write(id: id, counter: 3, to: &fast)
        #expect(fast == DaemonLine.reply(id: id, .success(reply.fields)).json.line)
    }

    private static let requests = [
        #"{"id":12,"method":"message.send","params":{"to":"bob","body":"hello, world"}}"#,
        #" { "params" : { "body" : "a\né\u0041" , "to" : "body" } , "method" : "m" , "id" : "x" } "#,
        #"{"method":"m","other":{"id":1,"body":"x"},"params":{"body_base64":"aGVsbG8=","id":2}}"#,
        #"{"method":"m","params":{"to":["bob", "é"],"topic":"a\/b","key":"k","body":"","queue":true}}"#,
    ]

    @Test(arguments: requests)
    func aLineThatFitsIsTheSameRequestButForItsHoles(text: String) throws {
        func parts(_ line: [UInt8]) throws -> (rest: [JSONObject], id: JSON?, send: SendParameters) {
            var request = try JSONObject(json: JSON(parsingRequest: line[...]))
            var params: JSONObject = try request.required("params")
            let (id, send) = (request["id"], try SendParameters(fields: params))
            for hole in ["body", "body_base64", "topic", "key", "to"] { params[hole] = nil }
            for member in ["id", "params"] { request[member] = nil }
            return ([request, params], id, send)
        }
        let original = Array(text.utf8)
        var pattern = try #require(RequestPattern(original[...]))
        var (random, fitted) = (SeededRandom(seed: 1), 0)
        for _ in 0..<4000 {
            var line = original
            let start = Int.random(in: 0...line.count, using: &random)
            let end = min(line.count, start + Int.random(in: 0...2, using: &random))
            let bytes = (0..<Int.random(in: 0...2, using: &random)).compactMap { _ in
                (Array(#"019-.e"\ ,}nA="#.utf8) + [0, 0xC3]).randomElement(using: &random)
            }
            line.replaceSubrange(start..<end, with: bytes)
            guard let match = pattern.match(line[...]) else { continue }
            let slow = try parts(line)
            #expect(
                try slow.rest == parts(original).rest && slow.id == match.id && slow.send.body == match.body)
            #expect(
                slow.send.topic == (match.topic ?? Topic.none) && slow.send.key == match.key
                    && slow.send.recipients.to == match.to?.names)
            if line != original { fitted += 1 }
        }
        #expect(fitted > 10)
    }

    @Test func aFixedAddressFitsNoOther() throws {
        let line = { (to: String, topic: String) in
            Array(#"{"params":{"to":"\#(to)","topic":"\#(topic)","body":""}}"#.utf8)[...]
        }
        var pattern = try #require(RequestPattern(line("bob", "a"), fixesAddress: true))
        #expect(
            [line("bob", "a"), line("eve", "a"), line("bob", "b")].map { pattern.match($0) != nil } == [
                true, false, false,
            ])
    }

    @Test(arguments: [
        #"{"params":{}}"#, #"{"params":{"body":"a","body":"b"}}"#, #"{"id":1,"id":2,"params":{"body":"a"}}"#,
        #"{"params":{"body":null,"body_base64":""}}"#, "[]", #"{"params":{"body":"","to":null,"all":true}}"#,
        #"{"params":{"body":"","topic":"*"}}"#, #"{"params":{"body":"","key":""}}"#,
        #"{"params":{"body":"","to":[]}}"#, #"{"params":{"body":""},"params":{"topic":"a"}}"#,
    ])
    func aLineWithUnclearHolesGivesNoPattern(text: String) {
        #expect(RequestPattern(Array(text.utf8)[...]) == nil)
    }
}

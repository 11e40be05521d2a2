import Model
import TestSupport
import Testing

struct ValueTests {
    @Test(arguments: [
        ("", "0 characters"), ("sixteen-letters1", "16 characters"), ("photo_share", "\"_\""),
        ("\u{212A}iosk", "ASCII"), ("8080", "no letter"), ("-chat", "hyphen"), ("chat-", "hyphen"),
        ("my--chat", "hyphen"),
    ])
    func aBadServiceTypeNamesItsFault(text: String, fault: String) {
        #expect(thrown(PeerError.self) { try ServiceType(text) }?.message.contains(fault) == true)
    }

    @Test func serviceTypesIgnoreCase() throws { #expect(try ServiceType("3D-Print").name == "3d-print") }

    @Test(arguments: [
        ("Zoë’s laptop", true), (String(repeating: "x", count: 63), true), ("", false),
        (String(repeating: "é", count: 32), false), ("a\nb", false), ("a\u{9B}b", false),
    ])
    func namesAreShortAndFreeOfControls(text: String, isValid: Bool) {
        #expect(((try? DisplayName(text)) != nil) == isValid)
    }

    @Test func namesFoldCaseAndUnicodeForm() throws {
        #expect(try DisplayName("ZOË").folded == DisplayName("zoe\u{308}").folded)
    }

    @Test(arguments: [
        ("é 日本", "é 日本"), ("a\r\n\t", #"a\r\n\t"#), ("\u{1B}[2J", #"\x1b[2J"#), ("\u{202E}x", #"\u202ex"#),
    ])
    func textCannotSteerATerminal(text: String, printed: String) { #expect(text.printable == printed) }

    @Test(arguments: [
        ("a/b", "a/b", true), ("a", "a/b", false), ("a/*", "a/b", true), ("a/*", "a", false), ("*", "", true),
        ("", "a", false), ("é", "e\u{301}", false),
    ])
    func topicFiltersMatchBytes(filter: String, topic: String, matches: Bool) throws {
        #expect(try TopicFilter(filter).matches(topic) == matches)
    }

    @Test(arguments: ["a*", "a\0", String(repeating: "x", count: 256)])
    func badTopicsAreRefused(text: String) { #expect(throws: PeerError.self) { try Topic(text) } }

    @Test(arguments: [
        ("5", Duration.seconds(5)), ("0", .zero), ("500ms", .milliseconds(500)),
        ("1.5s", .milliseconds(1500)),
        ("2 min", .seconds(120)), ("1H", .seconds(3600)), ("7d", .seconds(604_800)), ("", nil), ("-1", nil),
        ("1e3", nil), ("inf", nil), ("1.2.3", nil), ("3651d", nil), (String(repeating: "9", count: 400), nil),
    ])
    func durationsParse(text: String, duration: Duration?) {
        #expect((try? Duration(parsing: text)) == duration)
    }

    @Test(arguments: [
        ("4096", Int?(4096)), ("64K", 65536), ("1.5GiB", 3 << 29), ("2 mb", 2 << 20), ("K", nil), ("-1", nil),
        ("99999999T", nil),
    ])
    func sizesParse(text: String, bytes: Int?) { #expect((try? ByteCount.parse(text)) == bytes) }

    @Test(arguments: [
        ("bbo", String?("bob")), ("ALICE", "alice"), ("alcie", "alice"), ("zed", nil), ("", nil),
    ])
    func onlyANearWordIsSuggested(typed: String, suggestion: String?) {
        #expect(Spelling.nearest(to: typed, in: ["alice", "bob"]) == suggestion)
    }

    @Test func ourLastInfoKeyWinsAndAStrangersFirst() throws {
        let texts = ["room=1", "role=a=b", "ROOM=2"]
        #expect(try DiscoveryInfo(texts.map(DiscoveryInfo.Pair.init))["room"] == "2")
        let salvaged = DiscoveryInfo(salvaging: ["bare", "=x", "_v=1", "é=1"] + texts)
        #expect(salvaged.pairs.map(\.text) == ["room=1", "role=a=b"])
    }

    @Test func infoStaysWithinItsLimit() {
        let texts = (10..<99).map { "\($0)=" + String(repeating: "x", count: 97) }
        #expect(DiscoveryInfo(salvaging: texts).pairs.count == Limits.infoBytes / 100)
        #expect(throws: PeerError.self) { try DiscoveryInfo(texts.map(DiscoveryInfo.Pair.init)) }
    }

    @Test func queuesBehaveLikeArrays() {
        var random = SeededRandom(seed: 4)
        var (queue, bytes, model) = (Queue<UInt8>(), ByteQueue(), [UInt8]())
        for _ in 0..<500 {
            let added = (0..<random.next() % 30).map { _ in UInt8(truncatingIfNeeded: random.next()) }
            for byte in added { queue.append(byte) }
            bytes.append(added)
            model += added
            let taken = Array(model.prefix(.random(in: 0..<32, using: &random)))
            model.removeFirst(taken.count)
            #expect(taken.map { _ in queue.popFirst() } == taken)
            #expect(bytes.take(taken.count) == taken)
            #expect(Array(queue) == model && Array(bytes.bytes) == model)
        }
    }
}

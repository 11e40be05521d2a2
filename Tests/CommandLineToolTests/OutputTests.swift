import ControlProtocol
import Model
import Testing

@testable import CommandLineTool

struct TableTests {
    @Test(arguments: [
        ("", 0), ("bob", 3), ("caf\u{E9}", 4), ("cafe\u{301}", 4), ("東京", 4), ("ｱ", 1), ("Ａ", 2), ("🤖", 2),
        ("\u{1112}\u{1161}\u{11AB}", 2), ("a\u{200B}b", 2), ("🇫🇷", 2),
    ])
    func widthIsInColumns(text: String, width: Int) { #expect(text.displayWidth == width) }

    @Test(arguments: [
        (["a", "longer"], ["NAME    X", "a       x", "longer  x"]),
        (["東京都", "e\u{301}"], ["NAME    X", "東京都  x", "e\u{301}       x"]),
        (["a\n\u{1B}", ""], ["NAME     X", #"a\n\x1b  x"#, "-        x"]),
        ([], []),
    ])
    func columnsLineUp(names: [String], lines: [String]) {
        var table = Table(heading: ["NAME", "X"], inColour: false)
        #expect(table.lines(for: names.map { [Cell(orDash: $0), Cell("x")] }) == lines)
    }

    @Test func laterBatchesKeepTheColumnsAndHaveNoHeading() {
        var table = Table(heading: ["NAME", "X"], inColour: false)
        _ = table.lines(for: [[Cell("longer"), Cell("x")]])
        #expect(table.lines(for: [[Cell("a"), Cell("x")]]) == ["a       x"])
    }

    @Test func colourTakesNoRoom() {
        var table = Table(inColour: true)
        let lines = table.lines(for: [[Cell("a", .green), Cell("x")], [Cell("bb"), Cell("x")]])
        #expect(lines == ["\u{1B}[32ma\u{1B}[0m   x", "bb  x"])
    }

    @Test(arguments: [
        (true, ["TERM": "xterm"], true), (false, ["TERM": "xterm"], false), (true, ["TERM": "dumb"], false),
        (true, ["TERM": "xterm", "NO_COLOR": "1"], false),
    ])
    func colourIsOnlyForTerminalsThatWantIt(onTerminal: Bool, environment: [String: String], wanted: Bool) {
        #expect(Style.isWanted(onTerminal: onTerminal) { environment[$0] } == wanted)
    }

    @Test(arguments: [
        (0, "0.00 ms"), (424, "0.42 ms"), (9996, "10.0 ms"), (12340, "12.3 ms"), (99960, "100 ms"),
    ])
    func roundTripsAreRounded(microseconds: Int, text: String) {
        #expect(Duration.microseconds(microseconds).asRoundTrip == text)
    }
}

struct EscapingTests {
    @Test(arguments: [
        ([UInt8](), ""), (Array("é東🤖".utf8), "é東🤖"), (Array("a\r\n\u{1B}[0m".utf8), #"a\r\n\x1b[0m"#),
        ([0xC2, 0x9B], #"\u009b"#), ([0x9B, 0x41], #"\x9bA"#), ([0xE6, 0x9D], #"\xe6\x9d"#),
        ([0xFF, 0xC3, 0xA9, 0], #"\xffé\x00"#), ([0xC0, 0x9B], #"\xc0\x9b"#),
    ])
    func bytesBecomeOneHarmlessLine(bytes: [UInt8], text: String) { #expect(bytes.escaped == text) }

    @Test(arguments: 0..<4)
    func nothingThatSteersATerminalSurvives(seed: Int) {
        var random = SeededRandom(seed: UInt64(seed))
        let bytes = (0..<5000).map { _ in UInt8.random(in: 0...255, using: &random) }
        #expect(bytes.escaped.unicodeScalars.allSatisfy { !$0.steersTerminal })
    }

    @Test func longBinaryIsSummarised() {
        #expect(BodyPreview.text(of: [0xFF], onTerminal: false) == #"\xff"#)
        let long = [UInt8](repeating: 0xFF, count: 65)
        #expect(BodyPreview.text(of: long, onTerminal: false) == "(65 bytes of binary data)")
    }

    @Test func longTextIsCutBetweenCharactersAndOnlyOnATerminal() {
        let text = String(repeating: "東", count: 1000)
        #expect(BodyPreview.text(of: Array(text.utf8), onTerminal: false) == text)
        #expect(
            BodyPreview.text(of: Array(text.utf8), onTerminal: true) == text.prefix(666)
                + "… (3000 bytes in all)")
    }

    @Test(arguments: [
        (#"{"type":"warning","name":"w","message":"a\u001b\nb"}"#, #"warning: a\x1b\nb"#),
        (#"{"type":"gap","missed":1}"#, "gap: missed 1 event"),
        (#"{"type":"new\u0007"}"#, #"new\x07 {"type":"new\u0007"}"#),
    ])
    func eventsAreEscaped(json: String, line: String) throws {
        let event = try JSONObject(json: JSON(parsing: Array(json.utf8)[...]))
        #expect(try EventLine(event, onTerminal: true).text(inColour: false) == line)
    }
}

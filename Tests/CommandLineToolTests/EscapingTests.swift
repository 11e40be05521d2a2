import ControlClient
import ControlProtocol
import Model
import Testing

@testable import CommandLineTool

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
        (#"{"type":"warning","name":"w","cause":"","fix":"","message":"a\u001b\nb"}"#, #"warning: a\x1b\nb"#),
        (#"{"type":"gap","missed":1}"#, "gap: missed 1 event"),
        (#"{"type":"new\u0007"}"#, #"new\x07 {"type":"new\u0007"}"#),
    ])
    func eventsAreEscaped(json: String, line: String) throws {
        let event = try DaemonEvent(text: json)
        #expect(try EventLine(event, onTerminal: true).text(inColour: false) == line)
    }
}

import Model
import Testing

@testable import CommandLineTool

/// What a terminal's bytes mean, with a pause after the last.
func keys(_ typed: String) -> [Key] {
    var decoder = KeyDecoder()
    return decoder.decode(Array(typed.utf8)) + decoder.pause()
}

struct KeyDecoderTests {
    @Test(arguments: [
        ("aé日🙂", [Key.text("a"), .text("é"), .text("日"), .text("🙂")]),
        ("\u{1B}[A\u{1B}OB\u{1B}[C\u{1B}OD", [.up, .down, .right, .left]),
        ("\u{1B}[H\u{1B}[1~\u{1}\u{1B}OF\u{1B}[4~\u{5}", [.home, .home, .home, .end, .end, .end]),
        ("\u{7F}\u{8}\u{1B}[3~\u{15}\u{17}", [.backspace, .backspace, .delete, .eraseToStart, .eraseWord]),
        ("\u{1B}[1;5D\u{1B}f", [.wordLeft, .wordRight]),
        ("\u{1B}", [.escape]),
        ("\u{1B}\u{1B}[A", [.escape, .up]),
        ("\u{1B}[15;2~\u{1B}[[A\u{1B}x\u{0}\u{9B}z", [.text("z")]),
        ("\u{1B}[" + String(repeating: "1", count: 999) + "Az", [.text("z")]),
        ("\u{1B}[\r", [.enter]),
    ])
    func bytesBecomeKeysHoweverTheyAreSplit(typed: String, expected: [Key]) {
        #expect(keys(typed) == expected)
        var decoder = KeyDecoder()
        #expect(typed.utf8.flatMap { decoder.decode([$0]) } + decoder.pause() == expected)
    }

    @Test(arguments: [[0xE6, 0x97], [0x97], [0xFF], [0xC0, 0x9B], [0xED, 0xA0, 0x80]] as [[UInt8]])
    func brokenUTF8CostsNoLaterKey(bytes: [UInt8]) {
        var decoder = KeyDecoder()
        #expect(decoder.decode(bytes + [0x61]) == [.text("a")])
    }
}

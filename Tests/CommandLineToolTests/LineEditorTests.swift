import Model
import Testing

@testable import CommandLineTool

struct LineEditorTests {
    private func editor(after typed: String) -> LineEditor {
        keys(typed).reduce(into: LineEditor()) { $0.press($1) }
    }

    @Test(arguments: [
        ("ac\u{2}b", "ab|c"),
        ("bc\u{1}a\u{5}d", "abcd|"),
        ("\u{7F}\u{2}\u{6}\u{17}\u{1B}[3~", "|"),
        ("ae\u{301}\u{7F}", "a|"),
        ("a👨‍👩‍👧\u{2}", "a|👨‍👩‍👧"),
        ("abc\u{1}\u{4}", "|bc"),
        ("one two  \u{17}", "one |"),
        ("one two\u{2}\u{15}", "|o"),
        ("one two\u{1B}b\u{B}", "one |"),
        ("one two\u{1}\u{1B}f", "one| two"),
        ("a\tb", "a b|"),
    ])
    func keysEditAtTheCursor(typed: String, expected: String) {
        let editor = editor(after: typed)
        #expect("\(editor.before)|\(editor.after)" == expected)
    }

    @Test(arguments: [
        ("short", "short", 5),
        ("0123456789abcdef", "…89abcdef", 9),
        ("0123456789abcdef\u{1}", "012345678…", 0),
        ("日本語日本語", "…語日本語", 9),
        ("a\u{202E}", "a\\u202e", 7),
    ])
    func aLongLineScrolls(typed: String, text: String, cursor: Int) {
        #expect(editor(after: typed).view(width: 10) == (text, cursor))
    }

    @Test(arguments: 0..<20 as Range<UInt64>)
    func theViewAlwaysFitsAndHoldsTheCursor(seed: UInt64) throws {
        var random = SeededRandom(seed: seed)
        let choices = keys("aaa  日🙂\u{301}\u{202E}\u{2}\u{2}\u{6}\u{1}\u{5}\u{7F}")
        var editor = LineEditor()
        for _ in 0..<200 {
            editor.press(try #require(choices.randomElement(using: &random)))
            let width = Int.random(in: -2...30, using: &random)
            let view = editor.view(width: width)
            #expect(view.text.displayWidth <= max(0, width) && view.cursor < max(1, width))
            #expect(view.text == view.text.printable)
        }
    }

    @Test func aLineStopsGrowingAtItsLimit() {
        let editor = editor(after: String(repeating: "日", count: LineEditor.maxBytes))
        #expect(editor.isFull && editor.text.utf8.count <= LineEditor.maxBytes)
    }
}

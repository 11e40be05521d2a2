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

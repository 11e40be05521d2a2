import Model

/// A line being typed. It is shown on one row, which scrolls sideways.
struct LineEditor {
    /// Well within what a guest may send. Further text is refused.
    static let maxBytes = 16 << 10

    /// Either side of the cursor.
    private(set) var before = ""
    private(set) var after = ""

    var text: String { before + after }
    var isFull: Bool { before.utf8.count + after.utf8.count + 4 > Self.maxBytes }

    /// Keys that do not edit are ignored.
    mutating func press(_ key: Key) {
        switch key {
        case .text(let scalar): if !isFull { before.unicodeScalars.append(scalar) }
        case .tab: press(.text(" "))
        case .backspace: _ = before.popLast()
        case .delete, .endOfInput: after = String(after.dropFirst())
        case .left: moveLeft(by: 1)
        case .right: moveRight(by: 1)
        case .wordLeft: moveLeft(by: Self.wordLength(at: before.reversed()))
        case .wordRight: moveRight(by: Self.wordLength(at: after))
        case .home: (before, after) = ("", text)
        case .end: (before, after) = (text, "")
        case .eraseToStart: before = ""
        case .eraseToEnd: after = ""
        case .eraseWord: before = String(before.dropLast(Self.wordLength(at: before.reversed())))
        case .enter, .escape, .up, .down, .pageUp, .pageDown: break
        }
    }

    /// At most `width` columns of printable text, and the cursor's column within them, from 0.
    func view(width: Int) -> (text: String, cursor: Int) {
        // The cursor needs a column of its own, and some of what follows it stays in sight.
        let ahead = max(1, after.fitted(to: width / 3).displayWidth)
        let left = before.fitted(to: width - ahead, keepingEnd: true)
        return (left + after.fitted(to: width - left.displayWidth), left.displayWidth)
    }

    private mutating func moveLeft(by count: Int) {
        (before, after) = (String(before.dropLast(count)), before.suffix(count) + after)
    }

    private mutating func moveRight(by count: Int) {
        (before, after) = (before + after.prefix(count), String(after.dropFirst(count)))
    }

    /// Any spaces, and the word past them.
    private static func wordLength(at characters: some Collection<Character>) -> Int {
        let spaces = characters.prefix(while: \.isWhitespace).count
        return spaces + characters.dropFirst(spaces).prefix { !$0.isWhitespace }.count
    }
}

/// ECMA-48 and xterm control sequences.
enum Control {
    static let eraseToEnd = "\u{1B}[K"
    static let eraseRow = "\r" + eraseToEnd
    static let topLeft = "\u{1B}[H"
    static let eraseBelow = "\u{1B}[J"
    static let enterFullScreen = "\u{1B}[?1049h"
    /// Erases first, for terminals that have only one screen.
    static let leaveFullScreen = topLeft + eraseBelow + "\u{1B}[?1049l"

    /// What passes the right edge is cut off.
    static func withoutWrapping(_ text: String) -> String { "\u{1B}[?7l\(text)\u{1B}[?7h" }

    /// Both count from 0.
    static func move(row: Int, column: Int) -> String { "\u{1B}[\(row + 1);\(column + 1)H" }
    static func move(column: Int) -> String { "\u{1B}[\(column + 1)G" }
}

import Model

extension String {
    static func spaces(_ count: Int) -> String { String(repeating: " ", count: count) }

    /// Printable, in at most `width` columns. An ellipsis marks a cut, which never splits a character.
    func fitted(to width: Int, keepingEnd: Bool = false) -> String {
        guard width > 0 else { return "" }
        var pieces: [String] = []
        var used = 0
        for character in keepingEnd ? AnySequence(reversed()) : AnySequence(self) {
            pieces.append(String(character).printable)
            used += pieces[pieces.count - 1].displayWidth
            if used > width { break }
        }
        if used > width {
            while used >= width, let last = pieces.popLast() { used -= last.displayWidth }
            pieces.append("…")
        }
        return (keepingEnd ? pieces.reversed() : pieces).joined()
    }

    /// Printable, in exactly `width` columns.
    func padded(to width: Int) -> String {
        let text = fitted(to: width)
        return text + .spaces(Swift.max(0, width - text.displayWidth))
    }
}

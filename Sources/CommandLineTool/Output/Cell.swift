import Model

/// Text that is safe to show, wherever it came from.
struct Cell {
    let text: String
    let style: Style?

    init(_ text: String, _ style: Style? = nil) {
        self.text = text.printable
        self.style = style
    }

    /// A dash stands for nothing, so that every row has every column.
    init(orDash text: String?) {
        if let text, !text.isEmpty { self.init(text) } else { self.init("-", .dim) }
    }

    func rendered(inColour: Bool) -> String {
        guard inColour, let style else { return text }
        return "\u{1B}[\(style.rawValue)m\(text)\u{1B}[0m"
    }
}

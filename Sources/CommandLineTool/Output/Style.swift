import Model

/// The raw values are ECMA-48 graphic renditions.
enum Style: Int {
    case bold = 1
    case dim = 2
    case green = 32
    case yellow = 33

    static func isWanted(onTerminal: Bool, environment: (String) -> String?) -> Bool {
        onTerminal && environment("NO_COLOR") == nil && environment("TERM") != "dumb"
    }
}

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

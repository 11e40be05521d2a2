/// The start of a bash command line, with its quoting undone and nothing expanded.
///
/// zsh and fish unquote words and quote completions themselves; bash leaves both to us. This works on
/// scalars, since a combining mark would join a quote into one `Character`.
struct BashLine {
    private(set) var earlier: [String] = []
    private(set) var current = ""
    private var openQuote: Unicode.Scalar?

    init(_ text: String) {
        var (isEscaped, isInWord) = (false, false)
        for scalar in text.unicodeScalars {
            if isEscaped {
                if openQuote != nil, !Self.specialInDoubleQuotes.contains(scalar) { current += "\\" }
                current.unicodeScalars.append(scalar)
                isEscaped = false
            } else if scalar == "\\", openQuote != "'" {
                isEscaped = true
            } else if scalar == openQuote {
                openQuote = nil
            } else if openQuote == nil, scalar == "'" || scalar == "\"" {
                openQuote = scalar
            } else if openQuote == nil, scalar == " " || scalar == "\t" || scalar == "\n" {
                if isInWord { earlier.append(current) }
                (current, isInWord) = ("", false)
                continue
            } else {
                current.unicodeScalars.append(scalar)
            }
            isInWord = true
        }
    }

    /// What to put after this line so that its last word becomes `word`, which starts with `current`.
    func ending(toMake word: String) -> String {
        let rest = word.unicodeScalars.dropFirst(current.unicodeScalars.count).map(escape).joined()
        // Readline merges these quotes with the user's. Without them it would take a name's own for them.
        return openQuote.map { "\($0)\(rest)\($0)" } ?? rest
    }

    private static let specialInDoubleQuotes = Set("\"\\$`".unicodeScalars)
    private static let plainPunctuation = Set("-_./".unicodeScalars)

    private func escape(_ scalar: Unicode.Scalar) -> String {
        switch (openQuote, scalar) {
        case ("'", "'"): "'\\''"
        case ("'", _): "\(scalar)"
        case ("\"", "!"): "\"\\!\""
        case ("\"", _): Self.specialInDoubleQuotes.contains(scalar) ? "\\\(scalar)" : "\(scalar)"
        case (_, "a"..."z"), (_, "A"..."Z"), (_, "0"..."9"): "\(scalar)"
        default: !scalar.isASCII || Self.plainPunctuation.contains(scalar) ? "\(scalar)" : "\\\(scalar)"
        }
    }
}

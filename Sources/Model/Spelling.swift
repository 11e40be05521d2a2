/// Suggests what a mistyped word was meant to be.
package enum Spelling {
    /// The closest of `choices`, ignoring case, unless even that one is far off.
    package static func nearest(to word: String, in choices: [String]) -> String? {
        guard word.utf8.count <= 256 else { return nil }
        let typed = Array(word.lowercased())
        let most = max(1, (typed.count + 1) / 3)
        let scored = choices.compactMap { choice -> (Int, String)? in
            let letters = Array(choice.lowercased())
            return abs(letters.count - typed.count) > most ? nil : (distance(typed, letters), choice)
        }
        guard let best = scored.min(by: <), best.0 <= most else { return nil }
        return best.1
    }

    /// `; did you mean "bob"?`, or nothing.
    package static func hint(for word: String, in choices: [String]) -> String {
        nearest(to: word, in: choices).map { "; did you mean \($0.quoted)?" } ?? ""
    }

    /// Insertions, deletions, replacements and swaps of neighbours each count as one.
    private static func distance(_ a: [Character], _ b: [Character]) -> Int {
        var rows = [Array(0...b.count)]
        for i in a.indices {
            var row = [i + 1]
            for j in b.indices {
                var best = min(rows[i][j + 1] + 1, row[j] + 1, rows[i][j] + (a[i] == b[j] ? 0 : 1))
                if i > 0, j > 0, a[i] == b[j - 1], a[i - 1] == b[j] {
                    best = min(best, rows[i - 1][j - 1] + 1)
                }
                row.append(best)
            }
            rows.append(row)
        }
        return rows[a.count][b.count]
    }
}

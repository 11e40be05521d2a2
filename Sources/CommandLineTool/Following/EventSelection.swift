/// Which events `watch` asks for, and which of them bring `--count` nearer.
struct EventSelection {
    /// Types, or prefixes such as `peer.*`. Nil for all.
    let asked: [String]?

    /// Nil for all. Gaps are always among them, so that nothing is missed in silence.
    var types: [String]? { asked.map { $0.contains("gap") ? $0 : $0 + ["gap"] } }

    func counts(_ type: String) -> Bool {
        guard type == "gap" || type == "warning" else { return true }
        return asked?.contains { $0.hasSuffix("*") ? type.hasPrefix($0.dropLast()) : type == $0 } == true
    }
}

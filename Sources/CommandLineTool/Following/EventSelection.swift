import ControlProtocol

/// Which events `watch` asks for, and which of them bring `--count` nearer.
struct EventSelection {
    /// Types, or prefixes such as `peer.*`. Nil for all.
    let asked: [String]?

    /// Nil for all. Gaps are always among them, so that nothing is missed in silence.
    var types: [String]? {
        asked.map { $0.contains(EventType.gap.rawValue) ? $0 : $0 + [EventType.gap.rawValue] }
    }

    func counts(_ type: EventType?) -> Bool {
        guard let type, type == .gap || type == .warning else { return true }
        return asked?.contains { (try? EventType.matching($0))?.contains(type) == true } == true
    }
}

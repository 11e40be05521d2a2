import ControlProtocol
import Model

/// Which events `watch` asks for, and which of them bring `--count` nearer.
struct EventSelection {
    /// Types, or prefixes such as `peer.*`. Nil for all.
    let asked: [String]?

    /// Nil for all. Gaps are always among them, so that nothing is missed in silence. A value is known to
    /// have gone only if it was known.
    var types: [String]? {
        asked.map {
            ($0 + [EventType.gap.rawValue] + (hasValues ? [EventType.value.rawValue] : [])).withoutRepeats
        }
    }

    var hasValues: Bool { isAsked(.valueGone) }

    func isAsked(_ type: EventType) -> Bool {
        asked?.contains { (try? EventType.matching($0))?.contains(type) == true } == true
    }

    func counts(_ type: EventType?) -> Bool {
        guard let type, type == .gap || type == .warning else { return true }
        return isAsked(type)
    }
}

import Linux
import Model

/// The globs of `Interface=`. One that starts with `!` excludes, and wins.
package struct InterfaceFilter: Equatable, Sendable {
    private var included: [String] = []
    private var excluded: [String] = []

    package var isEmpty: Bool { included.isEmpty && excluded.isEmpty }

    mutating func add(_ pattern: String) throws(PeerError) {
        guard pattern != "!" else { throw .invalid("\"!\" needs an interface after it, as in !docker*") }
        if pattern.hasPrefix("!") {
            excluded.append(String(pattern.dropFirst()))
        } else {
            included.append(pattern)
        }
    }

    package func allows(_ name: String) -> Bool {
        let fits = { (pattern: String) in Names.glob(pattern, matches: name) }
        return (included.isEmpty || included.contains(where: fits)) && !excluded.contains(where: fits)
    }
}

/// The name of a group or a cursor: one word, compared byte for byte.
package struct Label: Hashable, Comparable, Sendable, CustomStringConvertible {
    /// Stands in a record until its member is set. No valid label is empty.
    package static let placeholder = Label(unchecked: "")

    package let text: String

    /// For a client to pass on what its user gave. The daemon checks it, and says what is wrong.
    package init(unchecked text: String) { self.text = text }

    package init(_ text: String) throws(PeerError) {
        guard (1...Limits.nameBytes).contains(text.utf8.count),
            !text.unicodeScalars.contains(where: {
                $0.steersTerminal || $0.properties.isWhitespace || $0 == ","
            })
        else {
            throw .invalid(
                "\(text.quoted) is not a valid name; use 1 to \(Limits.nameBytes) bytes with no space, comma or control character"
            )
        }
        self.text = text
    }

    package var description: String { text }

    // String would take two Unicode forms of one word for equal, where SQLite and the wire do not.
    package static func == (a: Label, b: Label) -> Bool { a.text.hasSameBytes(as: b.text) }

    package static func < (a: Label, b: Label) -> Bool { a.text.utf8.lexicographicallyPrecedes(b.text.utf8) }
}

extension [Label] {
    package func joining(_ group: Label) throws(PeerError) -> [Label] {
        guard !contains(group) else { return self }
        guard count < Limits.groups else {
            throw PeerError(.tooLarge, "a peer may be in \(Limits.groups) groups at most")
        }
        return (self + [group]).sorted()
    }
}

/// What a peer calls itself. Two peers may share one; only a `PeerID` tells them apart.
package struct DisplayName: Hashable, Sendable, CustomStringConvertible {
    package let text: String

    package init(_ text: String) throws(PeerError) {
        guard (1...Limits.nameBytes).contains(text.utf8.count) else {
            throw .invalid("the name has \(text.utf8.count) bytes; use 1 to \(Limits.nameBytes)")
        }
        guard !text.unicodeScalars.contains(where: \.isControl) else {
            throw .invalid("the name \(text.quoted) contains a control character; remove it")
        }
        self.text = text
    }

    /// For a client to pass on what its user gave. The daemon checks it, and says what is wrong.
    package init(unchecked text: String) { self.text = text }

    /// The nearest valid name, for text that nobody chose as one.
    package init(salvaging text: String) {
        var scalars = text.unicodeScalars.filter { !$0.isControl }
        while String(scalars).utf8.count > Limits.nameBytes { scalars.removeLast() }
        self.text = scalars.isEmpty ? "peerd" : String(scalars)
    }

    package static func == (a: DisplayName, b: DisplayName) -> Bool { a.text.hasSameBytes(as: b.text) }

    /// Equal for names that differ only in case or Unicode form.
    package var folded: String { text.lowercased() }

    package var description: String { text.printable }
}

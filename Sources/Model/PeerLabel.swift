/// A peer as messages cite it: `bob (k5qw3ab7)`.
package struct PeerLabel: Hashable, Sendable, CustomStringConvertible {
    package let id: PeerID
    package let name: DisplayName?

    package init(id: PeerID, name: DisplayName?) {
        self.id = id
        self.name = name
    }

    package var description: String { name.map { "\($0) (\(id.short))" } ?? id.short }
}

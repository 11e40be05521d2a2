import Model

/// The key of a lasting value that is about a share.
package struct ShareKey {
    package enum Kind: String {
        /// The version that its writer has published.
        case release = "*share"
        /// The version that its writer's mirror has.
        case report = "*mirror"

        /// What each key of this kind starts with.
        package var prefix: String { rawValue + "/" }

        package func key(for name: Label) -> Topic { Topic(unchecked: prefix + name.text) }
    }

    package let kind: Kind
    /// As its writer spelt it, so it may be no `Label`.
    package let name: String

    package init?(_ key: Topic) {
        guard let (head, name) = key.text.cut(at: "/"), let kind = Kind(rawValue: head) else { return nil }
        self.kind = kind
        self.name = name
    }
}

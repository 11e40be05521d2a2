/// An optional ability that a peer names in its hello. It is used only with a peer that has named it.
package enum Feature: String, CaseIterable, Sendable {
    /// A file's sender understands the replies that say why it was refused, and what it was saved as.
    case fileDetails = "file-details"
}

extension Hello {
    package func has(_ feature: Feature) -> Bool { features.contains(feature.rawValue) }
}

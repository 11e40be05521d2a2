import Model

/// What to do with links in a folder that is being sent.
package struct SendRules: Sendable {
    /// How the caller's own user changes a rule, for the advice in errors.
    package struct Wording: Sendable {
        let followLinks: String
        let skipLinks: String
        let name: String
        let specialFile: String

        package init(followLinks: String, skipLinks: String, name: String, specialFile: String) {
            (self.followLinks, self.skipLinks) = (followLinks, skipLinks)
            (self.name, self.specialFile) = (name, specialFile)
        }
    }

    let followsLinks: Bool
    /// Leaves out special files, and links that are not followed or cannot be.
    let skipsLinks: Bool
    let wording: Wording

    package init(followsLinks: Bool, skipsLinks: Bool, wording: Wording) {
        (self.followsLinks, self.skipsLinks, self.wording) = (followsLinks, skipsLinks, wording)
    }
}

extension PeerError.Name {
    /// A path to send, or something in it, is not a readable file or folder.
    static let unsendable: Self = "unsendable"
}

import Model

/// A control method, as clients are promised it. The daemon checks each request against this.
package struct Method: Sendable {
    package let name: String
    package let summary: String
    package let parameters: [Field]
    /// Only root and the daemon's own user may call it.
    package let isPrivileged: Bool

    init(_ name: String, _ summary: String, _ parameters: [Field] = [], isPrivileged: Bool = false) {
        (self.name, self.summary, self.parameters, self.isPrivileged) = (
            name, summary, parameters, isPrivileged
        )
    }

    /// Refuses a parameter that the method does not have. Values are checked as they are read.
    package func check(_ params: JSONObject) throws(PeerError) {
        for member in params.members where !parameters.contains(where: { $0.name == member.key }) {
            throw .invalid(
                "\(name) has no parameter \(member.key.quoted)"
                    + Spelling.hint(for: member.key, in: parameters.map(\.name)))
        }
    }
}

package struct Field: Sendable {
    package enum Kind: Sendable { case text, texts, flag, count, seconds, pairs }

    package let name: String
    package let kind: Kind
    package let summary: String

    init(_ name: String, _ kind: Kind, _ summary: String) {
        (self.name, self.kind, self.summary) = (name, kind, summary)
    }
}

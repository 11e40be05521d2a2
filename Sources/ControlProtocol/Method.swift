import Model

/// A control method, as clients are promised it. The daemon checks each request against this, and
/// `rpc.discover` is made from it.
package struct Method: Sendable {
    package let name: String
    let summary: String
    let parameters: [Field]
    let result: Shape?
    /// Besides those that any request can meet.
    let errors: [PeerError.Name]
    /// Only root and the daemon's own user may call it.
    package let isPrivileged: Bool

    init(
        _ name: String, _ summary: String, _ parameters: [Field] = [], result: Shape? = nil,
        errors: [PeerError.Name] = [], isPrivileged: Bool = false
    ) {
        (self.name, self.summary, self.parameters) = (name, summary, parameters)
        (self.result, self.errors, self.isPrivileged) = (result, errors, isPrivileged)
    }

    /// Refuses a parameter that the method does not have. Values are checked as they are read.
    package func check(_ params: JSONObject) throws(PeerError) {
        for member in params.members where !parameters.contains(where: { $0.name == member.key }) {
            throw .invalid(
                "\(name) has no parameter \(member.key.quoted)"
                    + Spelling.hint(for: member.key, in: parameters.map(\.name)))
        }
        for member in params.members where Self.peerParameters.contains(member.key) {
            for query in (try? [String](json: member.value)) ?? []
            where query.utf8.count > Limits.peerQueryBytes {
                throw PeerError(
                    .tooLarge,
                    "\"\(member.key)\" has \(query.utf8.count) bytes; a peer is named in \(Limits.peerQueryBytes) at most"
                )
            }
        }
    }

    /// These are kept, and compared again at each change, so their size is checked before any method runs.
    private static let peerParameters = ["peer", "to", "from"]
}

/// A parameter, or a member of an object.
struct Field: Sendable {
    let name: String
    let isRequired: Bool
    let shape: Shape
    let summary: String

    /// A name that ends in `?` may be left out.
    init(_ name: String, _ shape: Shape, _ summary: String = "") {
        isRequired = !name.hasSuffix("?")
        (self.name, self.shape, self.summary) = (isRequired ? name : String(name.dropLast()), shape, summary)
    }

    var optional: Field { Field(name + "?", shape, summary) }
}

/// Errors that many methods share.
extension [PeerError.Name] {
    /// Of writing to the state directory.
    static let storing: Self = [.noSpace, .storageFailed]
    /// Of working out which peer is meant.
    static let naming: Self = [.peerNotFound, .peerAmbiguous]
    /// Of finding a peer and being let in by it.
    static let reaching: Self =
        naming + [
            .peerKeyChanged, .peerUnreachable, .timeout, .declined, .notTrusted, .duplicateIdentity,
            .incompatibleVersion,
        ]
    /// Of opening a channel to a peer, which may not know its kind or may misuse it.
    static let conversing: Self = reaching + [.unsupported, .protocolError]
}

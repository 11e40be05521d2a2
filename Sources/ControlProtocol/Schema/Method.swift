import Model

/// Which local users may call a method. Every method must say.
package enum Access: String, Sendable {
    /// It shows and changes nothing that belongs to a user.
    case anyone
    /// A user whom rules name sees and touches only the topics that they allow.
    case byTopic = "by_topic"
    /// It changes the machine for all its users, so one whom rules limit may not.
    case wholeMachine = "whole_machine"
    /// Only root and the daemon's own user may.
    case privileged

    /// What a call may fail with on its account.
    var errors: [PeerError.Name] {
        switch self {
        case .anyone: []
        case .byTopic, .wholeMachine: [.notAllowed]
        case .privileged: [.permissionDenied]
        }
    }
}

/// A control method. The daemon's checks, `rpc.discover` and both clients are made from this declaration.
package struct Method<Parameters: Record, Reply: JSONRecord & Described>: AnyMethod {
    package let name: String
    package let summary: String
    package let errors: [PeerError.Name]
    package let access: Access

    init(_ name: String, _ summary: String, access: Access, errors: [PeerError.Name] = []) {
        self.name = name
        self.summary = summary
        self.errors = errors + access.errors
        self.access = access
    }

    package var parameterFields: [Field] { Parameters.declaredFields }
    package var replyShape: Shape { Reply.shape }

    /// Refuses a parameter that the method does not have, and then one whose value is not valid.
    package func parameters(from given: JSONObject) throws(PeerError) -> Parameters {
        var (parameters, members) = (Parameters(), Members(.reading, object: given))
        parameters.map(&members)
        if members.readCount < given.members.count { try refuseUnknownParameters(in: given) }
        try refuseLongPeerNames(in: given)
        if let error = members.firstError { throw error }
        return parameters
    }

    private func refuseUnknownParameters(in given: JSONObject) throws(PeerError) {
        let names = parameterFields.map(\.name)
        guard let unknown = given.members.first(where: { !names.contains($0.key) })?.key else { return }
        throw .invalid("\(name) has no parameter \(unknown.quoted)" + Spelling.hint(for: unknown, in: names))
    }

    /// A name is kept, and compared again at each change of a peer, so its size is checked for every method.
    private func refuseLongPeerNames(in given: JSONObject) throws(PeerError) {
        for member in given.members where member.key == "peer" || member.key == "to" || member.key == "from" {
            for query in (try? [String](json: member.value)) ?? []
            where query.utf8.count > Limits.peerQueryBytes {
                throw PeerError(
                    .tooLarge,
                    "\"\(member.key)\" has \(query.utf8.count) bytes; a peer is named in \(Limits.peerQueryBytes) at most"
                )
            }
        }
    }
}

/// What is known of a method apart from its types.
package protocol AnyMethod: Sendable {
    var name: String { get }
    var summary: String { get }
    /// Those that it adds to the errors that any request can meet.
    var errors: [PeerError.Name] { get }
    var access: Access { get }
    var parameterFields: [Field] { get }
    var replyShape: Shape { get }
}

/// Errors that many methods share.
extension [PeerError.Name] {
    /// From writing to the state directory.
    static let storing: Self = [.noSpace, .storageFailed]
    /// From working out which peer is meant.
    static let naming: Self = [.peerNotFound, .peerAmbiguous]
    /// From finding a peer and being let in by it.
    static let reaching: Self =
        naming + [
            .peerKeyChanged, .peerUnreachable, .timeout, .declined, .notTrusted, .duplicateIdentity,
            .incompatibleVersion,
        ]
    /// From opening a channel to a peer, which may not know its kind or may misuse it.
    static let conversing: Self = reaching + [.unsupported, .protocolError]
    /// From signing a change to the fleet.
    static let signing: Self = storing + [.noFleet, .noSigningKey, .fleetFull]
    static let publishing: Self = storing + [.notFound, .sourceChanged, .cancelled]
    static let mirroring: Self = storing + [.notFound, .checksumMismatch, .cancelled]
    /// From naming a member.
    static let namingMember: Self = naming + [.removed, .declined]
    /// From naming a stream that has broken, which fails with what broke it.
    static let streaming: Self = [
        .notFound, .streamBroken, .peerUnreachable, .declined, .notTrusted, .protocolError,
    ]
}

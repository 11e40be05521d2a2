import Model
import Session
import Settings

/// What a token is good for. Its secret is in no record.
package struct TokenTerms: Equatable, Sendable {
    package let roles: [Label]
    package let uses: Int
    /// The machine that made it, and what that machine's queue clock reads when it expires.
    package let issuer: PeerID
    package let deadline: Duration
    /// When it expires, for the other administrators. Nil if the issuer did not know the date.
    package let expiry: Timestamp?

    package init(roles: [Label], uses: Int, issuer: PeerID, deadline: Duration, expiry: Timestamp?) {
        self.roles = roles
        self.uses = uses
        self.issuer = issuer
        self.deadline = deadline
        self.expiry = expiry
    }
}

/// Something that a fleet's key signs. Each removal and each withdrawal has a key of its own, so that no
/// other record, however new, can replace one. Those keys end in a random salt: records are stored under a
/// short hash of their keys, and a thief could otherwise make two identities whose removals collide.
package enum FleetRecord: Equatable, Sendable {
    case name(DisplayName)
    case rules(RuleFile)
    /// `token` is the one that it joined with.
    case member(PeerID, Member, token: JoinToken.ID?)
    case removal(PeerID, name: String, token: JoinToken.ID?, salt: UInt64)
    case token(JoinToken.ID, TokenTerms)
    /// `spared` has the starts of the IDs of the members that its signer knew to have joined with the token.
    case withdrawal(JoinToken.ID, spared: [[UInt8]], salt: UInt64)

    static let sparedBytes = 12

    package static let nameKey = Topic(unchecked: "*name")
    package static let rulesKey = Topic(unchecked: "*rules")

    package static func key(ofMember id: PeerID) -> Topic { Topic(unchecked: "*member/\(id)") }

    package var key: Topic {
        switch self {
        case .name: Self.nameKey
        case .rules: Self.rulesKey
        case .member(let id, _, _): Self.key(ofMember: id)
        case .removal(let id, _, _, let salt): Topic(unchecked: "*removed/\(id)/\(salt)")
        case .token(let id, _): Topic(unchecked: "*token/\(id)")
        case .withdrawal(let id, _, let salt): Topic(unchecked: "*withdrawn/\(id)/\(salt)")
        }
    }

    package var body: [UInt8] {
        var fields = Fields()
        switch self {
        case .name(let name): fields.add(1, text: name.text)
        case .rules(let file): return Array(file.text.utf8)
        case .member(_, let member, let token):
            fields.add(1, text: member.name.text)
            for role in member.roles { fields.add(2, text: role.text) }
            if let token { fields.add(3, bytes: token.bytes) }
        case .removal(_, let name, let token, _):
            fields.add(1, text: name)
            if let token { fields.add(3, bytes: token.bytes) }
        case .token(_, let terms):
            for role in terms.roles { fields.add(2, text: role.text) }
            fields.add(4, number: UInt64(terms.uses))
            fields.add(5, bytes: terms.issuer.bytes)
            fields.add(6, number: UInt64(terms.deadline.inMicroseconds))
            if let expiry = terms.expiry { fields.add(7, number: UInt64(expiry.unixMilliseconds)) }
        case .withdrawal(_, let spared, _): return Array(spared.joined())
        }
        return fields.encoded
    }

    /// Nil for one that cannot be read, or is of a kind that a later release has added. A removal and a
    /// withdrawal count whatever their bodies hold.
    package init?(key: Topic, body: [UInt8]) {
        let (kind, rest) = key.text.cut(at: "/") ?? (key.text, "")
        let (subject, saltText) = rest.cut(at: "/") ?? (rest, "")
        let salt = UInt64(saltText) ?? 0
        let fields = (try? Fields(reading: body[...])) ?? Fields()
        let name = try? DisplayName(fields.text(1))
        let roles = ((try? fields.texts(2)) ?? []).prefix(Member.maxRoles).compactMap { try? Label($0) }
        let token = fields.values(3).first.flatMap { JoinToken.ID(bytes: Array($0)) }
        switch (kind, PeerID(subject), JoinToken.ID(subject)) {
        case (Self.nameKey.text, _, _):
            guard let name else { return nil }
            self = .name(name)
        case (Self.rulesKey.text, _, _): self = .rules(RuleFile(salvaging: body))
        case ("*member", let id?, _):
            guard let name else { return nil }
            self = .member(id, Member(name: name, roles: roles), token: token)
        case ("*removed", let id?, _): self = .removal(id, name: name?.text ?? "", token: token, salt: salt)
        case ("*token", _, let id?):
            guard let uses = try? fields.number(4, as: Int.self),
                let deadline = try? fields.number(6, as: Int64.self),
                let expiry = try? fields.number(7, as: Int64.self),
                let issuer = fields.values(5).first.flatMap({ PeerID(bytes: Array($0)) })
            else { return nil }
            self = .token(
                id,
                TokenTerms(
                    roles: roles, uses: uses, issuer: issuer, deadline: .microseconds(deadline),
                    expiry: expiry == 0 ? nil : Timestamp(unixMilliseconds: expiry)))
        case ("*withdrawn", _, let id?):
            let ends = stride(from: Self.sparedBytes, through: body.count, by: Self.sparedBytes)
            self = .withdrawal(id, spared: ends.map { Array(body[($0 - Self.sparedBytes)..<$0]) }, salt: salt)
        default: return nil
        }
        // A key has one spelling, or two records for one member could both stand.
        guard self.key == key else { return nil }
    }
}

/// What lets a machine join a fleet: the fleet's ID, and a secret that is proved and never sent.
package struct JoinToken: Hashable, Sendable {
    /// Names a token in lists and records. It is no secret.
    package struct ID: Hashable, Sendable, CustomStringConvertible {
        package static let byteCount = 5

        package let bytes: [UInt8]

        package init?(bytes: [UInt8]) {
            guard bytes.count == Self.byteCount else { return nil }
            self.bytes = bytes
        }

        package init?(_ text: String) { self.init(bytes: Base32.decode(text) ?? []) }

        package var description: String { Base32.encode(bytes) }
    }

    package static let secretBytes = 16
    private static let checkBytes = 4
    private static let textCount = 92

    package let fleet: PeerID
    /// Nil for a fleet's bare ID, which will do for a key that has been added to it.
    package let id: ID?
    package let secret: [UInt8]

    package init(fleet: PeerID, id: ID?, secret: [UInt8]) {
        self.fleet = fleet
        self.id = id
        self.secret = secret
    }

    /// Spaces, line ends and case do not count. The error never repeats the text.
    package init(_ text: String) throws(PeerError) {
        let word = String(text.unicodeScalars.filter { !$0.properties.isWhitespace && $0 != "\u{FEFF}" })
        if let fleet = PeerID(word) {
            self.init(fleet: fleet, id: nil, secret: [])
            return
        }
        guard word.utf8.count == Self.textCount else {
            throw .invalid(
                "the token is mistyped: it has \(word.count) characters, and needs \(Self.textCount)")
        }
        guard let bytes = Base32.decode(word), case let content = Array(bytes.dropLast(Self.checkBytes)),
            bytes.suffix(Self.checkBytes).elementsEqual(Self.check(of: content)),
            let id = ID(bytes: Array(content.prefix(ID.byteCount))),
            let fleet = PeerID(bytes: Array(content.dropFirst(ID.byteCount).prefix(PeerID.byteCount)))
        else { throw .invalid("the token is mistyped: one of its characters is wrong; copy it again") }
        self.init(fleet: fleet, id: id, secret: Array(content.suffix(Self.secretBytes)))
    }

    /// One word, which starts with the token's ID. It is not the `description`, so that no log
    /// gets it by accident.
    package var text: String {
        guard let id else { return fleet.description }
        let content = id.bytes + fleet.bytes + secret
        return Base32.encode(content + Self.check(of: content))
    }

    private static func check(of content: [UInt8]) -> [UInt8] {
        var digest = Digest()
        digest.add(content)
        var bytes: [UInt8] = []
        bytes.append(bigEndian: digest.value)
        return Array(bytes.suffix(checkBytes))
    }
}

extension JoinToken: CustomStringConvertible {
    package var description: String { id.map { "the token \($0)" } ?? "the fleet's ID" }
}

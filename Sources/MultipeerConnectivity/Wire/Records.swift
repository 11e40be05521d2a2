import Foundation

/// An `MCPeerID`, as it travels.
struct Card: Codable, Hashable, Sendable {
    private static let maxNameBytes = 63

    let number: UInt64
    let name: String

    /// An empty name passes, since libraries that know no device name on Linux give one.
    func checked() throws -> Card {
        guard name.utf8.count <= Self.maxNameBytes else {
            throw MCError(.invalidParameter, "a peer's name may have \(Self.maxNameBytes) bytes of UTF-8")
        }
        return self
    }
}

extension Card {
    init(from decoder: any Decoder) throws {
        let members = try decoder.container(keyedBy: CodingKeys.self)
        self = try Card(
            number: members.decode(UInt64.self, forKey: .number),
            name: members.decode(String.self, forKey: .name)
        ).checked()
    }
}

/// A service type. Case does not count.
struct Service: Sendable {
    private let prefix: String

    init(_ type: String) throws {
        let words = type.lowercased().split(separator: "-", omittingEmptySubsequences: false)
        guard type.utf8.count <= 15, type.allSatisfy(\.isASCII), type.contains(where: \.isLetter),
            words.allSatisfy({ !$0.isEmpty && $0.allSatisfy { $0.isLetter || $0.isNumber } })
        else {
            throw MCError(
                .invalidParameter,
                "\(type.debugDescription) is no service type; use 1 to 15 letters, digits and single inner hyphens"
            )
        }
        prefix = "mpc/\(type.lowercased())/"
    }

    var everyKey: String { prefix + "*" }

    /// Of an advertiser's value, and the topic of its invitations.
    func key(of card: Card) -> String { prefix + String(card.number, radix: 16) }
}

struct Advertisement: Codable, Sendable {
    let card: Card
    let info: [String: String]?
    /// It is new each time that advertising starts, which tells browsers of a restart too quick to show.
    let run: String
}

/// The way into a session for one peer.
struct Door: Codable, Sendable {
    private static let prefix = "mpc/"

    /// The name of the session's listener for streams.
    let address: String
    let secret: String

    /// We open and name only sessions' listeners, so a peer cannot borrow this machine's trust for another.
    var isWellFormed: Bool {
        address.hasPrefix(Self.prefix) && Self.isWord(String(address.dropFirst(Self.prefix.count)))
            && Self.isWord(secret)
    }

    static func randomAddress() -> String { prefix + randomWord() }

    static func isWord(_ text: String) -> Bool { text.utf8.count <= 32 && text.allSatisfy(\.isHexDigit) }

    static func randomWord() -> String {
        (0..<2).map { _ in String(UInt64.random(in: 0...UInt64.max), radix: 16) }.joined()
    }
}

/// A request's body is this as a line of JSON, and then the context.
struct Invitation: Codable, Sendable {
    let card: Card
    let door: Door
    let hasContext: Bool

    static func read(_ body: Data) -> (Invitation, context: Data?)? {
        guard let end = body.firstIndex(of: 10),
            let invitation = try? JSONDecoder().decode(Self.self, from: body[..<end])
        else { return nil }
        return (invitation, invitation.hasContext ? Data(body[(end + 1)...]) : nil)
    }

    func body(with context: Data?) throws -> Data {
        try JSONEncoder().encode(self) + [10] + (context ?? Data())
    }
}

/// How to reach a peer: what a member tells of another, and the data for connecting by hand.
struct Introduction: Codable, Sendable {
    let card: Card
    let host: String
    let door: Door
    /// For a daemon that has no session with `host`.
    var ticket: String?
}

/// The first frame in each direction.
struct Hello: Codable, Sendable {
    let card: Card
    /// The dialler's secret is the one that it was given, and the address is the sender's own.
    let door: Door
    let certificates: [Data]?
    /// Ends the topic of unreliable messages to the sender. Nobody else is told it.
    let inbox: String
}

/// Opens a resource or a stream.
struct Opening: Codable, Sendable {
    let name: String
    var size: Int64 = 0
}

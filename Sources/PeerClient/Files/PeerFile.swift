/// A file or folder in the daemon's receive directory. Copy it, then call ``PeerClient/remove(_:)``.
public struct PeerFile: Hashable, Sendable {
    /// Its exact path. A sender may choose a name that is not UTF-8.
    public let pathBytes: [UInt8]
    /// The ID of the peer that sent it.
    public let senderID: String
    /// Nil for one whose message an older daemon stored without saying.
    public let isFolder: Bool?
    /// Of the message that announced it.
    public let topic: String
    /// Whether it had been removed when its message was read. A later file may then have its path.
    public internal(set) var isGone = false
    /// Of its message, which tells it from a later file of the same name.
    var seq: Int?

    /// Its path, with U+FFFD for what is not UTF-8.
    public var path: String { String(decoding: pathBytes, as: UTF8.self) }
    /// The last part of ``path``.
    public var name: String { String(decoding: nameBytes, as: UTF8.self) }

    /// Two values are the same file if they have one path and one sender.
    public static func == (one: PeerFile, other: PeerFile) -> Bool {
        one.pathBytes == other.pathBytes && one.senderID == other.senderID
    }

    public func hash(into hasher: inout Hasher) { hasher.combine(pathBytes) }

    var nameBytes: [UInt8] { Array(pathBytes.split(separator: UInt8(ascii: "/")).last ?? []) }
}

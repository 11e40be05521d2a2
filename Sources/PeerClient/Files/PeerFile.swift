/// A file or folder in the daemon's receive directory. Copy it, then call ``PeerClient/remove(_:)``.
public struct PeerFile: Hashable, Sendable {
    /// Its exact path. A sender may choose a name that is not UTF-8.
    public let pathBytes: [UInt8]
    /// The ID of the peer that sent it.
    public let senderID: String

    /// Its path, with U+FFFD for what is not UTF-8.
    public var path: String { String(decoding: pathBytes, as: UTF8.self) }
    /// The last part of ``path``.
    public var name: String { String(decoding: nameBytes, as: UTF8.self) }

    var nameBytes: [UInt8] { Array(pathBytes.split(separator: UInt8(ascii: "/")).last ?? []) }
}

import Foundation
internal import Synchronization

/// A random number with a name. An archived one stays the same peer.
open class MCPeerID: NSObject, NSCopying, NSSecureCoding, @unchecked Sendable {
    public let displayName: String
    let number: UInt64
    /// The daemon behind which it was seen. Nil for our own, and for one from an archive.
    let host: String?

    public init(displayName myDisplayName: String) {
        displayName = myDisplayName
        number = .random(in: 1...UInt64.max)
        host = nil
    }

    init(_ card: Card, host: String) {
        displayName = card.name
        number = card.number
        self.host = host
    }

    public required init?(coder: NSCoder) {
        guard let name = coder.decodeObject(of: NSString.self, forKey: "name") else { return nil }
        displayName = String(describing: name)
        number = UInt64(bitPattern: coder.decodeInt64(forKey: "id"))
        host = nil
    }

    public static var supportsSecureCoding: Bool { true }

    public func encode(with coder: NSCoder) {
        coder.encode(NSString(string: displayName), forKey: "name")
        coder.encode(Int64(bitPattern: number), forKey: "id")
    }

    public func copy(with zone: NSZone? = nil) -> Any { self }

    /// It is the same on every machine, since apps compare it to choose who invites.
    open override var hash: Int { Int(truncatingIfNeeded: number) }
    open override var description: String {
        "<MCPeerID \(String(number, radix: 16)) DisplayName = \(displayName)>"
    }

    open override func isEqual(_ object: Any?) -> Bool { (object as? MCPeerID)?.number == number }

    var card: Card { Card(number: number, name: displayName) }
}

extension NSKeyedArchiver {
    private static let archives = Mutex<[Card: Data]>([:])

    /// Foundation's archive of one object differs from call to call here, and some code hashes it
    /// to tell peers apart.
    public class func archivedData(withRootObject peer: MCPeerID) -> Data {
        archives.withLock { archives in
            let data =
                archives[peer.card]
                ?? (try? archivedData(withRootObject: peer as Any, requiringSecureCoding: true)) ?? Data()
            archives[peer.card] = data
            return data
        }
    }

    public class func archivedData(withRootObject peer: MCPeerID, requiringSecureCoding: Bool) throws -> Data
    {
        archivedData(withRootObject: peer)
    }
}

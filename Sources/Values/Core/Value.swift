import Model
import Store

/// What one writer says is so.
package struct Value {
    /// A writer may have both a lasting and a held value under one key.
    struct Name: Hashable {
        let writer: PeerID
        let key: Topic
        let isHeld: Bool
    }

    package let writer: PeerID
    package let key: Topic
    package var body: [UInt8]
    package let version: Int64
    package let isHeld: Bool
    /// False only for a guest's held value.
    package var isTrusted = true
    /// When it was set or went, by our clock.
    package var time: Timestamp

    var name: Name { Name(writer: writer, key: key, isHeld: isHeld) }

    /// Of several values of one key, the newest has the highest rank.
    var rank: (Int64, PeerID, Int) { (version, writer, isHeld ? 1 : 0) }
}

package enum ValueChange {
    case set(Value)
    /// Its body is empty.
    case gone(Value)

    package var value: Value {
        switch self {
        case .set(let value), .gone(let value): value
        }
    }
}

/// Why a value of our own was not set.
package enum ValueFailure: Error, Sendable {
    case tooMany(limit: Int, areForGuests: Bool = false)
    case tooManyBytes(limit: Int)
    /// Too many are waiting for the disk.
    case busy
    case store(StoreError)
}

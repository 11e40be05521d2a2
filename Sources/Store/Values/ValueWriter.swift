import Model

/// One whose lasting values are stored here.
package struct ValueWriter: Equatable, Sendable {
    /// What a record is charged beyond its own bytes, for its place in the indexes.
    package static let overheadBytes = 128

    /// Stands for it in its records.
    package let number: Int
    package let id: PeerID
    package let publicKey: [UInt8]
    package var name = ""
    /// This daemon has written under that key.
    package var isOwn = false
    /// Its records last came from a holder of a mesh key.
    package var isVouchedFor = false
    /// These two leave out its checkpoint, as `bodyBytes` does.
    package var setCount = 0
    package var unsetCount = 0
    package var bodyBytes = 0
    /// All that its records are charged.
    package var storedBytes = 0
    /// The exclusive or of its records' fingerprints.
    package var digest: UInt64 = 0
    /// The version of its checkpoint, or 0.
    package var floor: Int64 = 0
    /// Those of this daemon's own lineage.
    package var eras: [UInt64] = []

    /// As it is with no records.
    package var emptied: ValueWriter { ValueWriter(number: number, id: id, publicKey: publicKey) }
}

/// Where a record stands among others, as its index has it.
package struct ValueEntry: Equatable, Sendable {
    package let seq: Int
    package let slot: UInt64
    package let version: Int64
    package let fingerprint: UInt64
}

package struct StoredValue: Equatable, Sendable {
    /// Rises with each record that is stored here.
    package let seq: Int
    /// The writer's `number`.
    package let writer: Int
    package let key: Topic
    package let version: Int64
    /// When it was stored, by our clock.
    package let time: Timestamp
    /// Nil if the value is unset.
    package let bodyBytes: Int?
    /// As it travels. It ends with the body.
    package let record: [UInt8]

    package var body: [UInt8]? { bodyBytes.map { Array(record.suffix($0)) } }
}

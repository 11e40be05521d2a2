import Model
import Replication
import Security

/// Records that their writer is known to have signed.
struct CheckedParcel: Sendable {
    let writer: PeerID
    let publicKey: [UInt8]
    let name: String
    var records: [SealedRecord]
}

extension ValueMessage.Parcel {
    /// The ID of its key.
    var writer: PeerID { PeerID(bytes: sha256(publicKey)) ?? .placeholder }
}

/// Checks signatures, on a worker of its own.
final class RecordChecker {
    /// Reading a key takes longer than a check does.
    private static let maxKeptKeys = 256
    /// After this many in one batch, the rest is dropped unchecked.
    private static let maxForgeries = 16

    private var keys: [PeerID: PublicKey] = [:]

    /// Leaves out what is malformed or forged, and says how many those were.
    func check(_ parcels: [(writer: PeerID, parcel: ValueMessage.Parcel)]) -> (
        parcels: [CheckedParcel], forged: Int
    ) {
        var checked: [CheckedParcel] = []
        var forged = 0
        var vouchedFor: [PeerID: Set<[UInt8]>] = [:]
        // From the last, since each vouches for the one that was signed before it.
        for (writer, parcel) in parcels.reversed() {
            var records: [SealedRecord] = []
            for encoded in parcel.records.reversed() where forged < Self.maxForgeries {
                guard let sealed = try? SealedRecord(encoded, by: writer),
                    vouchedFor[writer]?.contains(sealed.link) == true
                        || key(of: writer, parcel.publicKey)?.verifies(
                            sealed.record.signature, digest: sealed.digest) == true
                else {
                    forged += 1
                    continue
                }
                vouchedFor[writer, default: []].insert(sealed.record.previous)
                records.append(sealed)
            }
            guard !records.isEmpty else { continue }
            checked.append(
                CheckedParcel(
                    writer: writer, publicKey: parcel.publicKey, name: parcel.name,
                    records: records.reversed()))
        }
        return (checked.reversed(), forged)
    }

    private func key(of writer: PeerID, _ der: [UInt8]) -> PublicKey? {
        if let key = keys[writer] { return key }
        if keys.count == Self.maxKeptKeys { keys = [:] }
        keys[writer] = PublicKey(der)
        return keys[writer]
    }
}

import Model
import Replication
import Store

/// Says whether a record would be news, reading each writer's checkpoint once at most. It lasts for one job.
struct Checkpoints {
    static let slot = SealedRecord.slot(of: ValueRecord.checkpointKey)

    var known: [PeerID: Checkpoint] = [:]

    /// Of two records for one key, the one with the higher version stands, and then the higher fingerprint.
    mutating func isNews(_ offer: ValueMessage.Offer, of writer: ValueWriter, in table: ValueTable)
        throws(StoreError) -> Bool
    {
        if let entry = try table.entry(of: writer, slot: offer.slot) {
            return (offer.version, offer.fingerprint) > (entry.version, entry.fingerprint)
        }
        guard offer.version <= writer.floor else { return true }
        if known[writer.id] == nil, let entry = try table.entry(of: writer, slot: Self.slot) {
            let stored = try table.value(seq: entry.seq)
            known[writer.id] = Checkpoint(floor: stored.version, body: stored.body ?? [])
        }
        return known[writer.id]?.ends(slot: offer.slot, version: offer.version) == false
    }
}

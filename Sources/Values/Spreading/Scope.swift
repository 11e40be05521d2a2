import Mesh
import Model
import Replication
import Security
import Store

/// Says whose lasting values pass between us and a peer, and sums those up. Two peers that agree get the same sums.
final class Scope {
    private static let bucketCount = 64

    let lasting: LastingValues
    private let roster: Roster
    /// The buckets of all the peers that pass values on, since they have the same writers.
    private var sharedBuckets: [UInt64]?

    init(lasting: LastingValues, roster: Roster) {
        self.lasting = lasting
        self.roster = roster
    }

    /// Call when values or trust have changed.
    func invalidate() { sharedBuckets = nil }

    /// A writer is given its own values back, since it may have been restored from a backup.
    func gives(_ writer: ValueWriter, to peer: Peer) -> Bool {
        guard peer.may(.read(isForGuests: false)) == .allowed, lasting.isKept(writer) else { return false }
        if writer.id == lasting.ownID || writer.id == peer.id { return true }
        return peer.may(.passOnValues) == .allowed
            && (writer.isVouchedFor || roster.peers[writer.id]?.may(.passOnValues) == .allowed)
    }

    func takes(_ writer: PeerID, from peer: Peer) -> Bool {
        guard peer.may(.set(isForGuests: false)) == .allowed else { return false }
        if writer == lasting.ownID || writer == peer.id { return true }
        return peer.may(.passOnValues) == .allowed && roster.peers[writer]?.standing != .blocked
    }

    /// In the order of their IDs.
    func writers(sharedWith peer: Peer) -> [ValueWriter] {
        let candidates =
            peer.may(.passOnValues) == .allowed
            ? Array(lasting.writers.values) : [lasting.ownID, peer.id].compactMap { lasting.writers[$0] }
        return candidates.filter { gives($0, to: peer) }.sorted { $0.id < $1.id }
    }

    /// A digest of the writers in each range of IDs. It is 0 where there are none.
    func buckets(for peer: Peer) -> [UInt64] {
        let passesOn = peer.may(.passOnValues) == .allowed
        if passesOn, let sharedBuckets { return sharedBuckets }
        var contents = Array(repeating: [UInt8](), count: Self.bucketCount)
        for writer in writers(sharedWith: peer) {
            contents[Self.bucket(of: writer.id)] += writer.id.bytes
            contents[Self.bucket(of: writer.id)].append(bigEndian: writer.digest)
        }
        let buckets = contents.map(Self.digest)
        if passesOn { sharedBuckets = buckets }
        return buckets
    }

    /// It is 0 if there are no writers.
    func summary(for peer: Peer) -> UInt64 {
        var content: [UInt8] = []
        for bucket in buckets(for: peer) where bucket != 0 { content.append(bigEndian: bucket) }
        return Self.digest(of: content)
    }

    /// Those in the buckets that differ from `theirs`.
    func holdings(for peer: Peer, differingFrom theirs: [UInt64]) -> [ValueMessage.Holding] {
        let ours = buckets(for: peer)
        return writers(sharedWith: peer).filter {
            theirs.count != ours.count || theirs[Self.bucket(of: $0.id)] != ours[Self.bucket(of: $0.id)]
        }.map {
            ValueMessage.Holding(writer: $0.id, digest: $0.digest, count: $0.setCount + $0.unsetCount + 1)
        }
    }

    /// The exclusive or of the fingerprints in each of `count` buckets. A slot's bucket is its remainder.
    static func buckets(of entries: [ValueEntry], count: Int) -> [UInt64] {
        var buckets = [UInt64](repeating: 0, count: count)
        for entry in entries { buckets[Int(entry.slot % UInt64(count))] ^= entry.fingerprint }
        return buckets
    }

    private static func bucket(of writer: PeerID) -> Int { Int(writer.bytes[0]) * bucketCount / 256 }

    private static func digest(of content: [UInt8]) -> UInt64 {
        content.isEmpty ? 0 : sha256(content).prefix(8).bigEndianValue
    }
}

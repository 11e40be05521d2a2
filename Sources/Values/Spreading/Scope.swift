import Mesh
import Model
import Replication
import Security
import Store

/// Says whose lasting values pass between us and a peer, and sums those up. Two peers that
/// agree get the same sums.
final class Scope {
    private static let bucketCount = 64

    let lasting: LastingValues
    /// The buckets of the peers that pass values on. Those with the same dealings have the same writers.
    private var sharedBuckets: [Dealings: [UInt64]] = [:]
    private var terms: any Terms { lasting.terms }

    init(lasting: LastingValues) { self.lasting = lasting }

    /// Call when values or trust have changed.
    func invalidate() { sharedBuckets = [:] }

    func dealings(with peer: Peer) -> Dealings { terms.dealings(with: peer) }

    /// The keys of the writer that the peer is given. A writer gets all of its own.
    func givenKeys(of writer: ValueWriter, to peer: Peer) -> TopicScope {
        let keys = dealings(with: peer).readKeys
        guard !keys.isEmpty, !lasting.keptKeys(of: writer).isEmpty,
            terms.passes(writer.id, isVouchedFor: writer.isVouchedFor, between: peer)
        else { return .nothing }
        return writer.id == peer.id ? .everything : keys
    }

    func gives(_ writer: ValueWriter, to peer: Peer) -> Bool { !givenKeys(of: writer, to: peer).isEmpty }

    func takes(_ writer: PeerID, from peer: Peer) -> Bool {
        let dealings = dealings(with: peer)
        return dealings.isHeard && terms.passes(writer, isVouchedFor: dealings.vouches, between: peer)
            && !terms.keptKeys(of: writer, isVouchedFor: dealings.vouches).isEmpty
    }

    /// In the order of their IDs.
    func writers(sharedWith peer: Peer) -> [ValueWriter] {
        let candidates =
            dealings(with: peer).passesOn
            ? Array(lasting.writers.values) : [lasting.ownID, peer.id].compactMap { lasting.writers[$0] }
        return candidates.filter { gives($0, to: peer) }.sorted { $0.id < $1.id }
    }

    /// A digest of the writers in each range of IDs. It is 0 where there are none.
    func buckets(for peer: Peer) -> [UInt64] {
        let dealings = dealings(with: peer)
        if dealings.passesOn, let shared = sharedBuckets[dealings] { return shared }
        var contents = Array(repeating: [UInt8](), count: Self.bucketCount)
        for writer in writers(sharedWith: peer) {
            contents[Self.bucket(of: writer.id)] += writer.id.bytes
            contents[Self.bucket(of: writer.id)].append(bigEndian: writer.digest)
        }
        let buckets = contents.map(Self.digest)
        if dealings.passesOn { sharedBuckets[dealings] = buckets }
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

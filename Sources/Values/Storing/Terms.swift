import Links
import Mesh
import Model
import Security
import Session
import Store

/// What passes between us and one peer. Peers with equal ones that `passOn` are given the same records.
struct Dealings: Hashable {
    /// The keys that it is given.
    var readKeys = TopicScope.nothing
    /// What it gives is looked at.
    var isHeard = false
    /// Records of third parties pass.
    var passesOn = false
    /// The writers whose records it gives are taken to hold a mesh key.
    var vouches = false
    var isMember = false
    /// We give it every record, and tell our other peers so.
    var isNeighbour = false
}

/// Says whose records are kept and who gets them. Storing and spreading are otherwise the
/// same for all records.
protocol Terms: AnyObject {
    var channelKind: Channel.Kind { get }
    var table: @Sendable (Store) -> ValueTable { get }
    /// The key under which records are signed here.
    var signer: Identity { get }
    /// That key is this machine's alone, so what comes back under it is from an earlier life of this machine.
    var isSoleSigner: Bool { get }

    func keptKeys(of writer: PeerID, isVouchedFor: Bool) -> TopicScope
    func dealings(with peer: Peer) -> Dealings
    /// Whether the peer has a session on which it can be given records now.
    func isServed(_ peer: Peer) -> Bool
    func passes(_ writer: PeerID, isVouchedFor: Bool, between peer: Peer) -> Bool
}

/// Those of the lasting values that clients set.
final class ValueTerms: Terms {
    let channelKind = Channel.Kind.lastingValues
    let table: @Sendable (Store) -> ValueTable = { $0.values }
    let isSoleSigner = true

    private let localPeer: LocalPeer
    private let roster: Roster

    init(localPeer: LocalPeer, roster: Roster) {
        self.localPeer = localPeer
        self.roster = roster
    }

    var signer: Identity { localPeer.identity }

    func keptKeys(of writer: PeerID, isVouchedFor: Bool) -> TopicScope {
        writer == localPeer.id
            ? .everything : roster.policy.keptKeys(of: roster.subject(of: writer), isVouchedFor: isVouchedFor)
    }

    func dealings(with peer: Peer) -> Dealings {
        let readKeys = peer.topics(for: .read(isForGuests: false))
        let passesOn = peer.may(.passOnValues) == .allowed
        return Dealings(
            readKeys: readKeys, isHeard: peer.standing == .trusted, passesOn: passesOn,
            vouches: peer.holdsMeshKey,
            isMember: peer.subject.member != nil, isNeighbour: passesOn && readKeys.isEverything)
    }

    func isServed(_ peer: Peer) -> Bool {
        peer.multiplexer?.features.contains(.values) == true && !peer.isCatchingUp
            && peer.may(.read(isForGuests: false)) == .allowed
    }

    /// A writer is given its own values back, since it may have been restored from a backup.
    func passes(_ writer: PeerID, isVouchedFor: Bool, between peer: Peer) -> Bool {
        writer == localPeer.id || writer == peer.id
            || roster.policy.passesOn(
                valuesOf: roster.subject(of: writer), isVouchedFor: isVouchedFor, with: peer.subject)
    }
}

import Mesh
import Model
import Runtime
import Session

/// Every peer's lanes, made when first used. It also numbers what goes into them.
final class Lanes {
    /// With more than this waiting, the link is busy and an unreliable message is dropped.
    private static let maxUnreliableBytes = 1 << 20
    private static let unreliableLifetime = Duration.seconds(10)

    private let loop: any EventLoop
    private var lanes: [PeerID: (peer: Peer, byKind: [Channel.Kind: Lane])] = [:]
    private var lastOrder: UInt64 = 0

    init(loop: any EventLoop) { self.loop = loop }

    subscript(peer: Peer, kind: Channel.Kind) -> Lane {
        if let lane = lanes[peer.id]?.byKind[kind] { return lane }
        let lane = Lane(peer: peer, kind: kind, loop: loop)
        lanes[peer.id, default: (peer, [:])].byKind[kind] = lane
        return lane
    }

    /// The records must go into a lane at once.
    func numbering(_ records: consuming [MessageRecord]) -> [MessageRecord] {
        let first = lastOrder + 1
        lastOrder += UInt64(records.count)
        for index in records.indices { records[index].order = first + UInt64(index) }
        return records
    }

    func send(unreliable message: Message, to peer: Peer) {
        guard peer.isConnected, case let lane = self[peer, .unreliableMessages],
            lane.pendingBytes < Self.maxUnreliableBytes
        else { return }
        lane.send(
            numbering([MessageRecord(message, order: 0)]), deadline: loop.now + Self.unreliableLifetime,
            isAwaited: false
        ) {
            _, _ in
        }
    }

    func linkActivated(_ peer: Peer) {
        for lane in (lanes[peer.id]?.byKind ?? [:]).values { lane.linkActivated() }
    }

    func dropIdle(of peer: Peer) {
        let busy = lanes[peer.id]?.byKind.filter { !$0.value.isIdle } ?? [:]
        lanes[peer.id] = busy.isEmpty ? nil : (peer, busy)
    }

    func dropAll(of peer: Peer) {
        for lane in (lanes.removeValue(forKey: peer.id)?.byKind ?? [:]).values {
            lane.failAll(.sessionEnded(peer.label))
        }
    }

    func stop() {
        for (peer, byKind) in lanes.values {
            for lane in byKind.values { lane.failAll(.stopping(peer.label)) }
        }
    }
}

import Mesh
import Model
import Runtime
import Session

/// Every peer's lanes, made when first used. It also numbers what goes into them.
final class Lanes {
    /// With more than this waiting, the link is busy and an unreliable message is dropped.
    private static let maxUnreliableBytes = 1 << 20
    private static let unreliableLifetime = Duration.seconds(10)
    /// Any peer may have this much waiting, however short memory is.
    private static let leastShareBytes = 64 << 10

    private let loop: any EventLoop
    private let memory: MemoryBudget
    private let unreliableMemory: MemoryAccount
    private var byPeer: [PeerID: PeerLanes] = [:]
    private var lastOrder: UInt64 = 0

    init(runtime: Runtime) {
        loop = runtime.loop
        memory = runtime.memory
        unreliableMemory = MemoryAccount(in: memory)
    }

    var all: some Collection<PeerLanes> { byPeer.values }

    subscript(peer: Peer) -> PeerLanes {
        if let lanes = byPeer[peer.id] { return lanes }
        let lanes = PeerLanes(peer: peer, loop: loop)
        byPeer[peer.id] = lanes
        return lanes
    }

    /// The records must go into a lane at once.
    func numbering(_ records: consuming [MessageRecord]) -> [MessageRecord] {
        let first = lastOrder + 1
        lastOrder += UInt64(records.count)
        for index in records.indices { records[index].order = first + UInt64(index) }
        return records
    }

    /// Returns why the peer may not have `bytes` more waiting for it, if it may not. A peer that is away may
    /// hold as much as it leaves free. One that is connected is likely to take its messages, and may hold
    /// more. `paced` bytes wait for it outside its lanes.
    func objection(toAdding bytes: Int, besides paced: Int, for peer: Peer) -> SendFailure? {
        let pending = byPeer[peer.id]?.pendingBytes.values.reduce(paced, +) ?? paced
        return isWithinShare(pending, adding: bytes, isConnected: peer.isConnected)
            ? nil : .peerHoldsTooMuch(peer.label, bytes: pending)
    }

    func isWithinShare(_ pending: Int, adding bytes: Int = 0, isConnected: Bool = false) -> Bool {
        let free = memory.freeBytes
        return pending < Self.leastShareBytes
            || (isConnected && free > 0 ? pending < memory.limit / 4 * 3 : pending + bytes <= free)
    }

    func send(unreliable message: Message, to peer: Peer, expiry: Instant?) {
        guard peer.isConnected, case let lanes = self[peer],
            lanes.pendingBytes[.unreliableMessages, default: 0] < Self.maxUnreliableBytes,
            unreliableMemory.admits(message.body.count)
        else { return }
        let claim = MemoryClaim(on: unreliableMemory, bytes: message.body.count)
        lanes.send(
            numbering([MessageRecord(message, order: 0)]), kind: .unreliableMessages, from: .client(0),
            deadline: min(expiry ?? loop.now + Self.unreliableLifetime, loop.now + Self.unreliableLifetime),
            isAwaited: false
        ) { _, _ in claim.bytes = 0 }
    }

    func linkActivated(_ peer: Peer) { byPeer[peer.id]?.linkActivated() }

    func dropIdle(of peer: Peer) { if byPeer[peer.id]?.isIdle == true { byPeer[peer.id] = nil } }

    func dropAll(of peer: Peer) { byPeer.removeValue(forKey: peer.id)?.failAll(.sessionEnded(peer.label)) }

    func stop() { for lanes in byPeer.values { lanes.failAll(.stopping(lanes.peer.label)) } }
}

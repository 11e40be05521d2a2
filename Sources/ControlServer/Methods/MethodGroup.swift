import ControlProtocol
import Mesh
import Model
import Runtime
import Store

/// Control methods that belong together, and their share in the methods that concern every service.
package protocol MethodGroup: AnyObject {
    var context: MethodContext { get }
    func register(with router: Router)

    /// Fills in its part of `daemon.status`.
    func describe(in status: inout DaemonStatus)
    func measure(in metrics: inout Metrics)
    /// What a new subscriber is told of how things stand.
    var snapshot: [Event] { get }
    /// What waits for a user's answer.
    var pendingItems: [PendingItem] { get }
    /// Raises or clears its own warnings for `daemon.doctor`, and then calls `completion` once.
    func check(completion: @escaping () -> Void)
    /// What `daemon.doctor` should tell, though it is no warning.
    var hints: [Finding] { get }
    /// Drops what it keeps for the peer, at once.
    func forget(_ peer: PeerID, completion: @escaping (Forgetting) -> Void)
}

extension MethodGroup {
    package func describe(in status: inout DaemonStatus) {}
    package func measure(in metrics: inout Metrics) {}
    package var snapshot: [Event] { [] }
    package var pendingItems: [PendingItem] { [] }
    package var hints: [Finding] { [] }
    package func check(completion: @escaping () -> Void) { completion() }
    package func forget(_ peer: PeerID, completion: @escaping (Forgetting) -> Void) {
        completion(.success { _ in })
    }
}

/// A success adds the group's count to the reply.
package typealias Forgetting = Result<(inout ForgetReply) -> Void, StoreError>

/// Something that waits for a user to accept or decline it.
package struct PendingItem {
    let id: String
    /// Nil if it concerns the whole machine.
    var topic: Topic?
    let describe: () -> Pending
    let answer: (_ isAccepted: Bool) -> Pending
}

final class MethodGroups {
    var all: [any MethodGroup] = []
}

/// What every group is given.
package struct MethodContext {
    let runtime: Runtime
    let mesh: Mesh
    let settings: LiveSettings
    let events: EventHub
    weak var groups: MethodGroups?
}

extension MethodGroup {
    var runtime: Runtime { context.runtime }
    var mesh: Mesh { context.mesh }
    var roster: Roster { mesh.roster }
    var lookup: PeerLookup { mesh.lookup }
    var allGroups: [any MethodGroup] { context.groups?.all ?? [] }

    func summary(of peer: Peer) -> PeerSummary { peer.summary(at: runtime.loop.date) }
    func reply(about peer: Peer) -> PeerReply { PeerReply { $0.peer = summary(of: peer) } }
    func reply(about peers: [Peer]) -> PeersReply { PeersReply { $0.peers = peers.map(summary) } }

    /// Counts a page of the call's reply against the budget, and returns how many bytes it may hold. Pages
    /// shrink towards 8 KiB as memory runs short, so that only a large item has to wait.
    func claimPage(upTo maxBytes: Int, for call: AnyCall) -> Int {
        let bytes = min(max(runtime.memory.freeBytes / 32, 8 << 10), maxBytes)
        call.memory?.bytes = ClientMemory.lineBytes(forMessages: bytes)
        return bytes
    }

    /// Runs `body` once the peer is found, or else fails the call.
    func find(
        _ query: String, need: PeerLookup.Need, timeout: Duration?, allowsOwnID: Bool = false,
        for call: AnyCall, then body: @escaping (Peer) throws -> Void
    ) {
        let search = lookup.find(query, need: need, timeout: timeout, allowsOwnID: allowsOwnID) { result in
            do { try body(result.get()) } catch { call.fail(error) }
        }
        call.atEnd(search.cancel)
    }
}

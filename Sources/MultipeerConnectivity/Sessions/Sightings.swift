import Foundation
internal import PeerClient
internal import Synchronization

/// The advertisers that one subscription has shown. Each is reported as found and lost in turn.
final class Sightings: Sendable {
    private struct Sighting: Sendable {
        let peer: MCPeerID
        let run: String
        /// Set while a peer that has restarted waits to be reported as found.
        var pause: Task<Void, Never>?
        /// No event has shown it since a listing began.
        var isUnconfirmed = false
    }

    /// A session hears of a peer's restart on another socket, and should do so before `foundPeer`.
    private static let restartPause = Duration.milliseconds(100)

    private let onFound: @Sendable (MCPeerID, [String: String]?) -> Void
    private let onLost: @Sendable (MCPeerID, Bool) -> Void
    private let byKey = Mutex<[String: Sighting]>([:])

    /// Both are called under a lock, which keeps them in order.
    init(
        onFound: @escaping @Sendable (MCPeerID, _ info: [String: String]?) -> Void,
        onLost: @escaping @Sendable (MCPeerID, _ isTold: Bool) -> Void
    ) {
        self.onFound = onFound
        self.onLost = onLost
    }

    func add(_ advertisement: Advertisement, from value: PeerValue) {
        let key = value.key
        let peer = MCPeerID(advertisement.card, host: value.writer.id)
        byKey.withLock { byKey in
            guard let old = byKey[key] else {
                byKey[key] = Sighting(peer: peer, run: advertisement.run)
                return onFound(peer, advertisement.info)
            }
            guard old.peer.host == peer.host else { return }
            byKey[key]?.isUnconfirmed = false
            guard old.run != advertisement.run else { return }
            end(old)
            let pause = Task { [self] in await report(peer, at: key, info: advertisement.info) }
            byKey[key] = Sighting(peer: peer, run: advertisement.run, pause: pause)
        }
    }

    func remove(_ value: PeerValue) {
        byKey.withLock { byKey in
            guard let old = byKey[value.key], old.peer.host == value.writer.id else { return }
            byKey[value.key] = nil
            end(old)
        }
    }

    func removeAll(isTold: Bool) {
        byKey.withLock { byKey in
            for old in byKey.values { end(old, isTold: isTold) }
            byKey = [:]
        }
    }

    /// Removes those that have gone with no event. Calls must not overlap, but events may come meanwhile.
    func removeMissing(of service: Service) async throws {
        byKey.withLock { byKey in
            for key in Array(byKey.keys) { byKey[key]?.isUnconfirmed = true }
        }
        let present = try await Daemon.client.values([service.everyKey], allowingGuests: true)
        byKey.withLock { byKey in
            for value in present where value.isHeld && byKey[value.key]?.peer.host == value.writer.id {
                byKey[value.key]?.isUnconfirmed = false
            }
            for old in byKey.values where old.isUnconfirmed { end(old) }
            byKey = byKey.filter { !$0.value.isUnconfirmed }
        }
    }

    /// Reports the peer after the pause, unless it has gone or restarted again by then.
    private func report(_ peer: MCPeerID, at key: String, info: [String: String]?) async {
        try? await Task.sleep(for: Self.restartPause)
        byKey.withLock { byKey in
            guard byKey[key]?.peer === peer else { return }
            byKey[key]?.pause = nil
            onFound(peer, info)
        }
    }

    private func end(_ sighting: Sighting, isTold: Bool = true) {
        if let pause = sighting.pause { pause.cancel() } else { onLost(sighting.peer, isTold) }
    }
}

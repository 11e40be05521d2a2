import Mesh
import Model
import Runtime
import Session

/// The values that our peers hold. A writer's go once it has had no link for a while, whatever
/// becomes of its session.
final class HeldCopies {
    private final class Copy {
        let standing: Standing
        let keys: TopicScope
        let claim: MemoryClaim
        var receiver: TableReceiver?
        /// The size of each body that the present channel has told.
        var sizes: [Topic: Int] = [:]
        var bytes = 0
        /// Likewise for those from an earlier channel. They go unless this one tells them again.
        var stale: [Topic: Int] = [:]
        var expiry: Timer?
        /// Runs while a value is missing for lack of memory.
        var retry: Timer?
        var retryDelay = HeldCopies.firstRetryDelay

        var allKeys: [Topic] { Array(stale.keys) + Array(sizes.keys) }

        init(of peer: Peer) {
            standing = peer.standing
            keys = peer.topics(for: .set(isForGuests: true))
            claim = MemoryClaim(on: peer.memory)
        }
    }

    /// Long enough for a session to move to a new link.
    private static let linger = Duration.seconds(3)
    private static let overheadBytes = 512
    /// A trusted writer may hold this much however short memory is.
    private static let assuredBytes = 64 << 10
    /// A writer is asked again for values that were refused once it has this much room.
    private static let retryRoomBytes = 512 << 10
    /// The delay doubles each time that a writer is asked, until all its values fit.
    private static let firstRetryDelay = Duration.seconds(1)
    private static let maxRetryDelay = Duration.seconds(60)

    private let runtime: Runtime
    private let log: ChangeLog
    private var copies: [PeerID: Copy] = [:]

    init(runtime: Runtime, log: ChangeLog) {
        self.runtime = runtime
        self.log = log
    }

    func accept(_ channel: Channel, from peer: Peer) {
        let earlier = copies[peer.id]
        let copy = Copy(of: peer)
        copy.receiver = TableReceiver(channel, from: peer, replacing: earlier?.receiver) {
            [weak self, weak copy] updates in
            guard let self, let copy else { return }
            for update in updates { apply(update, to: copy, of: peer) }
        }
        guard copy.receiver != nil else { return }
        if let earlier { inherit(from: earlier, to: copy, of: peer) }
        copy.retry = Timer(on: runtime.loop) { [weak self, weak copy] in
            if let copy { self?.retryIfThereIsRoom(copy, of: peer) }
        }
        copy.expiry = Timer(on: runtime.loop) { [weak self, id = peer.id] in self?.drop(id) }
        copies[peer.id] = copy
        if !peer.isConnected { copy.expiry?.fire(after: Self.linger) }
    }

    func handle(_ event: PeerEvent, of peer: Peer) {
        guard let copy = copies[peer.id] else { return }
        switch event {
        case .linkActivated where copy.receiver?.isOpen == true: copy.expiry?.fire(at: nil)
        case .linkActivated, .linkLost: copy.expiry?.fire(noLaterThan: runtime.now + Self.linger)
        case .trustChanged where peer.standing != copy.standing: drop(peer.id)
        case .trustChanged where peer.topics(for: .set(isForGuests: true)) != copy.keys:
            review(copy, of: peer)
        default: break
        }
    }

    private func inherit(from earlier: Copy, to copy: Copy, of peer: Peer) {
        copy.stale = earlier.stale.merging(earlier.sizes) { _, newer in newer }
        // An earlier channel that never got to its end must not leave more and more behind.
        for key in earlier.stale.keys where copy.stale.count > peer.quota.heldValues {
            copy.stale[key] = nil
            log.release(key, of: peer.id, at: runtime.loop.date)
        }
        earlier.claim.bytes = 0
        copy.claim.bytes = copy.stale.values.reduce(0, +) + copy.stale.count * Self.overheadBytes
        copy.retryDelay = earlier.retryDelay
    }

    /// It polls, since a claim that waits would make the budget count as short, and others give way.
    private func retryIfThereIsRoom(_ copy: Copy, of peer: Peer) {
        guard copy.receiver?.isOpen == true else { return }
        if peer.isConnected, copy.claim.account.admits(Self.retryRoomBytes, .optional) {
            copy.retryDelay = min(copy.retryDelay * 2, Self.maxRetryDelay)
            askAgain(for: copy)
        } else {
            copy.retry?.fire(after: copy.retryDelay)
        }
    }

    /// Has the writer tell all its values on a new channel.
    /// Until then we keep those that we have, for as long as its link lasts.
    private func askAgain(for copy: Copy) { copy.receiver?.close() }

    /// Drops what the rules no longer allow, and has the peer tell all anew, since they may allow more.
    private func review(_ copy: Copy, of peer: Peer) {
        let keys = peer.topics(for: .set(isForGuests: true))
        for key in copy.allKeys where !keys.matches(key.text) {
            forget(key, in: copy)
            log.release(key, of: peer.id, at: runtime.loop.date)
        }
        askAgain(for: copy)
    }

    /// If the session is still there, its writer tells them again once it can.
    private func drop(_ id: PeerID) {
        guard let copy = copies.removeValue(forKey: id) else { return }
        copy.receiver?.close()
        for key in copy.allKeys { log.release(key, of: id, at: runtime.loop.date) }
    }

    private func apply(_ update: TableUpdate, to copy: Copy, of peer: Peer) {
        switch update {
        case .set(let bytes, let value):
            guard let key = Self.key(bytes) else { return }
            let oldSize = copy.sizes[key] ?? copy.stale[key]
            forget(key, in: copy)
            guard let entry = HeldEntry(value), admits(entry, as: key, replacing: oldSize, in: copy, of: peer)
            else {
                return log.release(key, of: peer.id, at: runtime.loop.date)
            }
            keep(entry, as: key, in: copy, of: peer)
        case .remove(let bytes):
            guard let key = Self.key(bytes) else { return }
            forget(key, in: copy)
            log.release(key, of: peer.id, at: runtime.loop.date)
        case .complete:
            for key in Array(copy.stale.keys) {
                forget(key, in: copy)
                log.release(key, of: peer.id, at: runtime.loop.date)
            }
            if copy.retry?.deadline == nil { copy.retryDelay = Self.firstRetryDelay }
        }
    }

    private static func key(_ bytes: [UInt8]) -> Topic? {
        String(validating: bytes, as: UTF8.self).flatMap { try? Topic(key: $0) }
    }

    private func admits(
        _ entry: HeldEntry, as key: Topic, replacing oldSize: Int?, in copy: Copy, of peer: Peer
    ) -> Bool {
        let quota = peer.quota
        guard peer.may(.set(isForGuests: entry.isForGuests), on: key.text) == .allowed,
            entry.body.count <= quota.heldValueBytes
        else { return false }
        let cost = entry.body.count + Self.overheadBytes
        // A value that has not grown keeps its place, so asking again never loses one.
        let fitsInPlace = entry.body.count <= (oldSize ?? -1)
        let isAssured = !quota.isMetered && copy.claim.bytes + cost <= Self.assuredBytes
        let hasMemory = fitsInPlace || isAssured || copy.claim.account.admits(cost, .optional)
        if !hasMemory { copy.retry?.fire(noLaterThan: runtime.now + copy.retryDelay) }
        if hasMemory, copy.sizes.count < quota.heldValues,
            copy.bytes + entry.body.count <= Limits.valueBytesPerWriter
        {
            return true
        }
        if !quota.isMetered {
            runtime.health.report(.valuesFull(writer: peer.label, isHeld: true), lifetime: .seconds(600))
        }
        return false
    }

    private func keep(_ entry: HeldEntry, as key: Topic, in copy: Copy, of peer: Peer) {
        copy.sizes[key] = entry.body.count
        copy.bytes += entry.body.count
        copy.claim.bytes += entry.body.count + Self.overheadBytes
        let isTrusted = peer.standing == .trusted
        if let old = log.held(key, by: peer.id),
            (old.version, old.body, old.isTrusted) == (entry.version, entry.body, isTrusted)
        {
            return
        }
        log.hold(
            Value(
                writer: peer.id, key: key, body: entry.body, version: entry.version, isHeld: true,
                isTrusted: isTrusted, time: runtime.loop.date))
    }

    private func forget(_ key: Topic, in copy: Copy) {
        if let size = copy.stale.removeValue(forKey: key) { copy.claim.bytes -= size + Self.overheadBytes }
        guard let size = copy.sizes.removeValue(forKey: key) else { return }
        copy.bytes -= size
        copy.claim.bytes -= size + Self.overheadBytes
    }
}

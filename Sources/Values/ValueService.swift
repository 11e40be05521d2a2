import Links
import Mesh
import Model
import Runtime
import Session
import Store

package final class ValueService: Service {
    private struct WeakReader {
        weak var reader: ValueReader?
    }

    package let channelKinds: [Channel.Kind] = [.lastingValues, .heldValues]
    /// Called when a lasting value has changed whose key is the daemon's own, and so starts with `*`.
    package var onOwnKey: ((Topic) -> Void)?

    private let runtime: Runtime
    private let log = ChangeLog()
    private let lasting: LastingValues
    private let spreader: Spreader
    private let holds: Holds
    private let copies: HeldCopies
    private var readers: [WeakReader] = []
    private lazy var notification = CoalescedTask(loop: runtime.loop) { [weak self] in self?.notifyReaders() }

    package init(localPeer: LocalPeer, roster: Roster, storage: Storage, limits: ValueLimits)
        throws(StoreError)
    {
        runtime = localPeer.runtime
        lasting = try LastingValues(
            runtime: runtime, terms: ValueTerms(localPeer: localPeer, roster: roster), storage: storage,
            limits: limits)
        lasting.knownName = { id in
            id == localPeer.id
                ? localPeer.runtime.settings.name.text
                : (roster.policy.fleet?.members[id]?.name ?? roster.peers[id]?.record.name)?.text
        }
        spreader = Spreader(runtime: runtime, roster: roster, lasting: lasting)
        holds = Holds(runtime: runtime, roster: roster, log: log, lasting: lasting)
        copies = HeldCopies(runtime: runtime, log: log)
        log.onChange = { [weak self] in self?.notification.schedule() }
        lasting.onCommit = { [weak self] in self?.follow($0) }
    }

    package var lastingCount: Int { lasting.writers.values.reduce(0) { $0 + $1.setCount } }
    package var heldCount: Int { log.heldCount }
    /// What the lasting values take on disk, roughly.
    package var storedBytes: Int { lasting.storedBytes }

    // MARK: Writing

    /// A nil `body` unsets. `completion` gets the version, once that is on disk.
    package func write(
        _ key: Topic, body: [UInt8]?, completion: @escaping (Result<Int64, ValueFailure>) -> Void
    ) {
        lasting.write(key, body: body, passing: log.highestHeldVersion(of: key), completion: completion)
    }

    /// `client` tells the connection from any other.
    package func hold(
        _ key: Topic, body: [UInt8], isForGuests: Bool, for client: Int,
        completion: @escaping (Result<Int64, ValueFailure>) -> Void
    ) {
        holds.hold(key, body: body, isForGuests: isForGuests, for: client, completion: completion)
    }

    package func isHeld(_ key: Topic, by client: Int) -> Bool { holds.isHeld(key, by: client) }
    package func keys(heldBy client: Int) -> Set<Topic> { holds.keys(of: client) }
    package func release(_ key: Topic, of client: Int) { holds.release(key, of: client) }
    package func releaseAll(of client: Int) { holds.releaseAll(of: client) }

    /// Drops a writer's lasting values. They come back if it, or a peer that passes them on, is met again.
    package func forget(_ writer: PeerID, completion: @escaping (StoreError?) -> Void) {
        lasting.remove(writer, completion: completion)
    }

    // MARK: Reading

    package func name(of writer: PeerID) -> String { lasting.name(of: writer) }

    /// Those whose name or the start of whose ID is `query`. It finds writers that this daemon has never met.
    package func writers(fitting query: String) -> [PeerID] {
        let folded = query.lowercased()
        return Set(lasting.writers.keys).union([lasting.ownID]).filter {
            name(of: $0).lowercased() == folded
                || (folded.utf8.count >= PeerID.shortestPrefix && $0.description.hasPrefix(folded))
        }.sorted()
    }

    /// The lasting values of one of the daemon's own keys, by every writer or by one.
    package func readOwn(
        _ key: Topic, of writer: PeerID? = nil, completion: @escaping (Result<[Value], StoreError>) -> Void
    ) {
        lasting.read { [number = writer.map { lasting.writers[$0]?.number ?? 0 }] table throws(StoreError) in
            try table.smallValues(of: key, by: number)
        } completion: { [lasting] result in
            completion(result.map { lasting.values(of: $0) })
        }
    }

    package func nextOwnKey(
        startingWith prefix: String, after: String, completion: @escaping (Result<Topic?, StoreError>) -> Void
    ) {
        lasting.read { table throws(StoreError) in
            try table.nextKey(after: after).flatMap { $0.text.utf8.starts(with: prefix.utf8) ? $0 : nil }
        } completion: {
            completion($0)
        }
    }

    /// It follows the values for as long as it is kept.
    package func makeReader() -> ValueReader {
        let reader = ValueReader(log: log, lasting: lasting)
        readers.removeAll { $0.reader == nil }
        readers.append(WeakReader(reader: reader))
        return reader
    }

    package func listing(_ selection: ValueSelection, after: Int, maxBytes: Int) -> ValueListing {
        ValueListing(selection, after: after, maxBytes: maxBytes, log: log, lasting: lasting)
    }

    // MARK: Events

    package func accept(_ channel: Channel, from peer: Peer) {
        if channel.kind == .heldValues {
            copies.accept(channel, from: peer)
        } else {
            spreader.accept(channel, from: peer)
        }
    }

    package func handle(_ event: PeerEvent, of peer: Peer) {
        guard !peer.isOwn else { return }
        spreader.handle(event, of: peer)
        holds.handle(event, of: peer)
        copies.handle(event, of: peer)
    }

    package func handle(_ event: LifecycleEvent) {
        switch event {
        case .identityChanged:
            holds.identityChanged()
            spreader.policyChanged(for: nil)
        case .policyChanged(let changed): spreader.policyChanged(for: changed)
        case .settingsChanged, .stopping, .stopped: break
        }
    }

    private func follow(_ commit: ValueLedger.Commit) {
        spreader.spread(commit)
        for change in commit.changes where !change.key.isReserved {
            if change.isSet {
                log.noteLasting(change.key, of: change.writer)
            } else if change.wasSet {
                log.noteGone(
                    Value(
                        writer: change.writer, key: change.key, body: [], version: change.version,
                        isHeld: false,
                        time: runtime.loop.date))
            }
        }
        for key in commit.changes.map(\.key).filter(\.isReserved).withoutRepeats { onOwnKey?(key) }
        for id in commit.refused {
            let writer = PeerLabel(id: id, name: try? DisplayName(name(of: id)))
            runtime.health.report(.valuesFull(writer: writer, isHeld: false), lifetime: .seconds(600))
        }
        notification.schedule()
    }

    private func notifyReaders() {
        let all = readers.compactMap(\.reader)
        for reader in all { reader.onChange?() }
        log.forgetGone(through: all.map(\.goneThrough).min() ?? log.lastSeq)
    }
}

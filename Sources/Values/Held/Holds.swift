import Mesh
import Model
import Runtime
import Session
import Store

/// The values that our clients hold, and their copies at our peers.
///
/// If several clients hold one key, the last to set it is in force, and the one before it returns when that
/// goes. So a program that is restarted before the old one has ended is present throughout.
final class Holds {
    private struct Hold {
        let client: Int
        let body: [UInt8]
        let isForGuests: Bool
    }

    private static let overheadBytes = 512
    private static let keysPerRead = 256

    private let runtime: Runtime
    private let roster: Roster
    private let log: ChangeLog
    private let lasting: LastingValues
    private let claim: MemoryClaim
    private var holds: [Topic: [Hold]] = [:]
    private var keysByClient: [Int: Set<Topic>] = [:]
    private var totals = (count: 0, bytes: 0, forGuests: 0)
    /// What peers are told, by the key's bytes.
    private var entries: [[UInt8]: HeldEntry] = [:]
    /// The keys that need a new version, each with those who wait for it.
    private var unversioned: [Topic: [(Int64) -> Void]] = [:]
    private var isReading = false
    private var senders: [PeerID: TableSender] = [:]
    private var writer: PeerID

    init(runtime: Runtime, roster: Roster, log: ChangeLog, lasting: LastingValues) {
        self.runtime = runtime
        self.roster = roster
        self.log = log
        self.lasting = lasting
        claim = MemoryClaim(on: MemoryAccount(in: runtime.memory))
        writer = lasting.ownID
    }

    func isHeld(_ key: Topic, by client: Int) -> Bool { keysByClient[client]?.contains(key) == true }

    func keys(of client: Int) -> Set<Topic> { keysByClient[client, default: []] }

    /// `completion` gets the version.
    func hold(
        _ key: Topic, body: [UInt8], isForGuests: Bool, for client: Int,
        completion: @escaping (Result<Int64, ValueFailure>) -> Void
    ) {
        let new = Hold(client: client, body: body, isForGuests: isForGuests)
        let old = holds[key]?.first { $0.client == client }
        if let failure = excess(replacing: old, with: new) { return completion(.failure(failure)) }
        remove(key, of: client)
        holds[key, default: []].append(new)
        keysByClient[client, default: []].insert(key)
        count(1, new)
        unversioned[key, default: []].append { completion(.success($0)) }
        giveVersions()
    }

    func release(_ key: Topic, of client: Int) {
        let wasInForce = holds[key]?.last?.client == client
        remove(key, of: client)
        guard wasInForce else { return }
        guard holds[key] == nil else {
            unversioned[key, default: []] += []
            return giveVersions()
        }
        log.release(key, of: writer, at: runtime.loop.date)
        tell(nil, for: key)
    }

    func releaseAll(of client: Int) { for key in keysByClient[client] ?? [] { release(key, of: client) } }

    func handle(_ event: PeerEvent, of peer: Peer) {
        switch event {
        case .linkActivated: serve(peer)
        case .trustChanged:
            senders[peer.id]?.updateAll()
            serve(peer)
        case .sessionEnded, .removed: senders[peer.id] = nil
        default: break
        }
    }

    /// The clients hold on, under our new ID.
    func identityChanged() {
        for key in holds.keys {
            log.release(key, of: writer, at: runtime.loop.date)
            unversioned[key, default: []] += []
        }
        writer = lasting.ownID
        giveVersions()
    }

    private func excess(replacing old: Hold?, with new: Hold) -> ValueFailure? {
        if old == nil, totals.count >= Limits.valuesPerWriter {
            return .tooMany(limit: Limits.valuesPerWriter)
        }
        if new.isForGuests, old?.isForGuests != true, totals.forGuests >= Limits.guestValues {
            return .tooMany(limit: Limits.guestValues, areForGuests: true)
        }
        let bytes = totals.bytes + new.body.count - (old?.body.count ?? 0)
        return bytes > Limits.valueBytesPerWriter ? .tooManyBytes(limit: Limits.valueBytesPerWriter) : nil
    }

    private func remove(_ key: Topic, of client: Int) {
        guard let index = holds[key]?.firstIndex(where: { $0.client == client }),
            let hold = holds[key]?.remove(at: index)
        else { return }
        if holds[key]?.isEmpty == true { holds[key] = nil }
        keysByClient[client]?.remove(key)
        if keysByClient[client]?.isEmpty == true { keysByClient[client] = nil }
        count(-1, hold)
    }

    private func count(_ sign: Int, _ hold: Hold) {
        totals.count += sign
        totals.bytes += sign * hold.body.count
        if hold.isForGuests { totals.forGuests += sign }
        claim.bytes = totals.bytes + totals.count * Self.overheadBytes
    }

    /// A held value's version passes those of the lasting values of its key, which only the store knows.
    private func giveVersions() {
        guard !isReading, !unversioned.isEmpty else { return }
        let keys = Array(unversioned.keys.prefix(Self.keysPerRead))
        guard !lasting.writers.isEmpty else { return publish(keys, passing: keys.map { _ in 0 }) }
        isReading = true
        lasting.read { table throws(StoreError) in
            try keys.map(table.highestVersion)
        } completion: { [self] result in
            isReading = false
            // Presence matters more than the order of versions, so a failing disk does not stop it.
            publish(keys, passing: (try? result.get()) ?? keys.map { _ in 0 })
        }
    }

    private func publish(_ keys: [Topic], passing stored: [Int64]) {
        for (key, stored) in zip(keys, stored) {
            let own = log.held(key, by: writer)?.version ?? 0
            let seen = max(stored, own, log.highestHeldVersion(of: key), log.highestGoneVersion)
            let version = min(seen + 1, Limits.valueVersion)
            if let hold = holds[key]?.last {
                log.hold(
                    Value(
                        writer: writer, key: key, body: hold.body, version: version, isHeld: true,
                        time: runtime.loop.date))
                tell(HeldEntry(version: version, isForGuests: hold.isForGuests, body: hold.body), for: key)
            }
            for reply in unversioned.removeValue(forKey: key) ?? [] { reply(version) }
        }
        giveVersions()
    }

    private func tell(_ entry: HeldEntry?, for key: Topic) {
        let bytes = Array(key.text.utf8)
        entries[bytes] = entry
        for peer in roster.active.values {
            let isGiven = entry.map { Self.gives($0, as: bytes, to: peer) } ?? false
            if let sender = senders[peer.id], sender.isCurrent(for: peer) {
                sender.update(bytes, exists: isGiven)
            } else if isGiven {
                serve(peer)
            }
        }
    }

    private static func gives(_ entry: HeldEntry, as key: [UInt8], to peer: Peer) -> Bool {
        !peer.isCatchingUp
            && peer.may(.read(isForGuests: entry.isForGuests), on: String(decoding: key, as: UTF8.self))
                == .allowed
    }

    private func serve(_ peer: Peer) {
        guard senders[peer.id]?.isCurrent(for: peer) != true, let multiplexer = peer.multiplexer,
            multiplexer.features.contains(.values),
            entries.contains(where: { Self.gives($0.value, as: $0.key, to: peer) })
        else { return }
        senders[peer.id] = TableSender(.heldValues, on: multiplexer, loop: runtime.loop) { [weak self] in
            self?.entries.filter { Self.gives($0.value, as: $0.key, to: peer) }.map(\.key) ?? []
        } value: { [weak self] key in
            self?.entries[key].flatMap { Self.gives($0, as: key, to: peer) ? $0.encoded : nil }
        }
    }
}

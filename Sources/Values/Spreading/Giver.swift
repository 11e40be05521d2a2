import Mesh
import Model
import Replication
import Runtime
import Session
import Store

/// Gives one peer our lasting values, for one session. It keeps nothing for a peer that is behind: once that
/// has room again it gets a summary, and asks for what it lacks.
final class Giver {
    private enum Request {
        case comparisons(ArraySlice<ValueMessage.Comparison>)
        case wanted(ArraySlice<ValueMessage.Offer>)
    }

    /// A peer that drops every channel must not make us spin.
    private static let reopenDelay = Duration.milliseconds(200)
    private static let entriesPerStep = 2048
    private static let recordsPerStep = 512
    private static let bytesPerStep = 128 << 10

    let peer: Peer

    private let scope: Scope
    private let loop: any EventLoop
    private let neighbours: Neighbours
    private weak var multiplexer: Multiplexer?
    private var channel: Channel?
    private var isSummaryDue = false
    private var toldNeighbours = Neighbours.Snapshot()
    private var request: Request?
    private var isReading = false
    private lazy var task = CoalescedTask(loop: loop) { [weak self] in self?.advance() }
    private lazy var reopening = Timer(on: loop) { [weak self] in self?.open() }

    init(to peer: Peer, scope: Scope, neighbours: Neighbours, loop: any EventLoop) {
        self.peer = peer
        self.scope = scope
        self.neighbours = neighbours
        self.loop = loop
        multiplexer = peer.multiplexer
        open()
    }

    var isCurrent: Bool { multiplexer != nil && multiplexer === peer.multiplexer }

    func close() {
        reopening.fire(at: nil)
        channel.take()?.abort(.cancelled)
    }

    /// Has the peer check that it lacks nothing.
    func sendSummary() {
        isSummaryDue = true
        task.schedule()
    }

    /// Call when a link has come, or a neighbour has gone that the peer may be relying on us to reach.
    func resume() { task.schedule() }

    /// Sends news of a commit. If the peer is behind, it gets a summary later instead.
    func announce(_ messages: [[UInt8]], hasRecords: Bool) {
        guard let channel else { return }
        for message in messages {
            guard !isSummaryDue, peer.isConnected, channel.room > 0 else { return sendSummary() }
            if hasRecords { tellNeighbours() }
            channel.write(message[...])
        }
    }

    private func tellNeighbours() {
        guard toldNeighbours.generation != neighbours.current.generation,
            scope.dealings(with: peer).isNeighbour
        else { return }
        let (old, new) = (toldNeighbours.prefixes, neighbours.current.prefixes)
        toldNeighbours = neighbours.current
        guard old != new else { return }
        channel?.write(
            .neighbours(added: new.subtracting(old).sorted(), removed: old.subtracting(new).sorted()))
    }

    private func open() {
        guard let multiplexer, !multiplexer.hasEnded else { return }
        channel = multiplexer.open(scope.lasting.terms.channelKind)
        channel?.onChange = { [weak self] in self?.task.schedule() }
        toldNeighbours = Neighbours.Snapshot()
        request = nil
        sendSummary()
    }

    private func advance() {
        guard let channel else { return }
        guard channel.failure == nil else {
            self.channel = nil
            return reopening.fire(after: Self.reopenDelay)
        }
        guard peer.isConnected, channel.room > 0 else { return }
        if toldNeighbours.generation != neighbours.current.generation,
            !toldNeighbours.prefixes.isSubset(of: neighbours.current.prefixes)
        {
            tellNeighbours()
        }
        if isSummaryDue {
            isSummaryDue = false
            channel.write(.summary(scope.summary(for: peer)))
        }
        guard !isReading else { return }
        if request == nil { readRequest(from: channel) }
        switch request {
        case .comparisons(let rest) where !rest.isEmpty: offer(for: rest, on: channel)
        case .wanted(let rest) where !rest.isEmpty: give(rest, on: channel)
        case nil: break
        default:
            request = nil
            channel.write(.done)
        }
    }

    private func readRequest(from channel: Channel) {
        do {
            switch try ValueMessage.take(from: channel) {
            case .compareWriters(let buckets):
                let holdings = scope.holdings(for: peer, differingFrom: buckets)
                for run in holdings.runs(ofAbout: ValueMessage.usualBytes, size: { _ in 44 }) {
                    channel.write(.holdings(run))
                }
                request = .wanted([])
            case .compareRecords(let comparisons): request = .comparisons(comparisons[...])
            case .want(let offers): request = .wanted(offers[...])
            case nil: break
            default: throw ProtocolViolation("it gives values on the channel by which it takes them")
            }
        } catch {
            peer.log(.debug, "dropped a channel of \(peer.label): \(error)")
            channel.abort(.protocolError)
            task.schedule()
        }
    }

    private func given(_ id: PeerID) -> (writer: ValueWriter, keys: TopicScope)? {
        guard let writer = scope.lasting.writers[id], case let keys = scope.givenKeys(of: writer, to: peer),
            !keys.isEmpty
        else { return nil }
        return (writer, keys)
    }

    /// Offers are in the order in which we stored their records, so that few signatures need checking.
    private func offer(for comparisons: ArraySlice<ValueMessage.Comparison>, on channel: Channel) {
        var entries = 0
        let step = comparisons.prefix { comparison in
            defer {
                entries +=
                    8 + (scope.lasting.writers[comparison.writer].map { $0.setCount + $0.unsetCount } ?? 0)
            }
            return entries < Self.entriesPerStep
        }
        let pairs = step.compactMap { comparison in
            given(comparison.writer).map { ($0.writer, $0.keys, comparison.buckets) }
        }
        read(on: channel) { table throws(StoreError) in
            var offers: [ValueMessage.Offer] = []
            for (writer, keys, theirs) in pairs {
                let entries = try table.entries(of: writer, in: keys)
                let ours = Scope.buckets(of: entries, count: theirs.count)
                offers += entries.filter {
                    let bucket = Int($0.slot % UInt64(theirs.count))
                    return ours[bucket] != theirs[bucket]
                }.sorted { $0.seq < $1.seq }.map {
                    ValueMessage.Offer(
                        writer: writer.id, slot: $0.slot, version: $0.version, fingerprint: $0.fingerprint)
                }
            }
            return offers
        } then: { [self] offers in
            for message in Self.messages(offering: offers) { channel.write(message[...]) }
            request = .comparisons(comparisons.dropFirst(step.count))
        }
    }

    private func give(_ wanted: ArraySlice<ValueMessage.Offer>, on channel: Channel) {
        let step = wanted.prefix(Self.recordsPerStep).map { (given: given($0.writer), slot: $0.slot) }
        read(on: channel) { [limit = Self.bytesPerStep] table throws(StoreError) in
            var records: [(writer: ValueWriter, encoded: [UInt8])] = []
            var count = 0
            var bytes = 0
            for (given, slot) in step where bytes < limit {
                count += 1
                guard let (writer, keys) = given, let entry = try table.entry(of: writer, slot: slot),
                    case let value = try table.value(seq: entry.seq), keys.admits(key: value.key)
                else { continue }
                records.append((writer, value.record))
                bytes += value.record.count
            }
            return (records, count)
        } then: { [self] records, count in
            tellNeighbours()
            for message in Self.messages(giving: records, namedBy: scope.lasting) {
                channel.write(message[...])
            }
            request = .wanted(wanted.dropFirst(count))
        }
    }

    private func read<Found: Sendable>(
        on channel: Channel, _ job: @escaping @Sendable (ValueTable) throws(StoreError) -> Found,
        then write: @escaping (Found) -> Void
    ) {
        isReading = true
        scope.lasting.read(job) { [self] result in
            isReading = false
            task.schedule()
            guard self.channel === channel else { return }
            // The next channel starts with a summary, so the peer asks again.
            guard case .success(let found) = result else { return channel.abort(.storageFailed) }
            write(found)
        }
    }

    static func messages(offering offers: [ValueMessage.Offer]) -> [[UInt8]] {
        offers.runs(ofAbout: ValueMessage.usualBytes) { _ in 32 }.map { ValueMessage.offers($0).encoded }
    }

    static func messages(
        giving records: [(writer: ValueWriter, encoded: [UInt8])], namedBy lasting: LastingValues
    )
        -> [[UInt8]]
    {
        var messages: [[UInt8]] = []
        var rest = records[...]
        while let writer = rest.first?.writer {
            let own = rest.prefix { $0.writer.number == writer.number }.map(\.encoded)
            rest = rest.dropFirst(own.count)
            messages += own.runs(ofAbout: ValueMessage.usualBytes, size: \.count).map {
                let name = lasting.name(of: writer.id)
                return ValueMessage.records(.init(publicKey: writer.publicKey, name: name, records: $0))
                    .encoded
            }
        }
        return messages
    }
}

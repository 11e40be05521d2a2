import Model
import Replication
import Security
import Store

/// What this daemon signs with.
struct Author: Sendable {
    let identity: Identity
    let lineage: Lineage
    /// The link of the last record that it signed.
    var previous: [UInt8] = []
}

/// One commit of lasting values, on the storage worker. It says which record beats which,
/// and keeps the limits.
struct ValueLedger {
    /// What has become of one key of one writer.
    struct Change: Sendable {
        let writer: PeerID
        let key: Topic
        let version: Int64
        let wasSet: Bool
        let isSet: Bool
        /// Nil if a checkpoint has ended the value, or its writer is no longer kept.
        var record: (offer: ValueMessage.Offer, encoded: [UInt8])?
        /// The peer that gave it. Nil if it was signed here.
        var source: PeerID?
    }

    struct Commit: Sendable {
        var author: Author
        /// As they stand now. Those that have no bytes stored have gone.
        var writers: [PeerID: ValueWriter] = [:]
        var changes: [Change] = []
        /// Those of whom a record has found no room.
        var refused: Set<PeerID> = []
        var hasFreedRoom = false
        var lastSeq = 0
    }

    /// A version this near the last one is not passed, so that a writer's own count never runs out.
    private static let maxPassedVersion = Limits.valueVersion - 1 << 32
    /// Nor does one checkpoint raise the floor of all its writer's versions by more than this.
    private static let maxFloorStep: Int64 = 1 << 32

    private let table: ValueTable
    private let limits: ValueLimits
    private let time: Timestamp
    private var storedBytes: Int
    private var writerCount: Int
    private var checkpoints = Checkpoints()
    private var commit: Commit

    init(
        _ table: ValueTable, author: Author, limits: ValueLimits, storedBytes: Int, writerCount: Int,
        time: Timestamp
    ) {
        self.table = table
        self.limits = limits
        self.storedBytes = storedBytes
        self.writerCount = writerCount
        self.time = time
        commit = Commit(author: author)
    }

    /// Call it last.
    mutating func finish() throws(StoreError) -> Commit {
        for writer in commit.writers.values {
            if writer.storedBytes == 0 { try table.remove(writer) } else { try table.save(writer) }
        }
        commit.lastSeq = try table.lastSeq()
        return commit
    }

    // MARK: Our own values

    /// A nil `body` unsets. The version passes `seen`, and every version of the key that is stored.
    mutating func write(_ key: Topic, body: [UInt8]?, passing seen: Int64) throws(StoreError) -> Result<
        Int64, ValueFailure
    > {
        var own = try ownWriter()
        let old = try value(of: own, slot: SealedRecord.slot(of: key))
        if let failure = excess(replacing: old?.value, withBodyBytes: body?.count, of: own) {
            return .failure(failure)
        }
        let highest = try table.highestVersion(of: key)
        let passed = highest <= Self.maxPassedVersion ? highest : old?.value.version ?? 0
        let version = min(max(passed, seen, own.floor) + 1, Limits.valueVersion)
        try store(sign(key, version: version, body: body), replacing: old, of: &own)
        if own.unsetCount > limits.unsetPerWriter { try writeCheckpoint(of: &own) }
        commit.writers[own.id] = own
        return .success(version)
    }

    /// Signs again, with their versions, the values that this daemon wrote under a key that it has replaced.
    mutating func inherit(from id: PeerID) throws(StoreError) {
        guard let former = try writer(id) else { return }
        for entry in try table.entries(of: former) {
            var own = try ownWriter()
            let value = try table.value(seq: entry.seq)
            guard value.key != ValueRecord.checkpointKey, let body = value.body,
                try table.entry(of: own, slot: entry.slot) == nil
            else { continue }
            let version = max(value.version, own.floor + 1)
            try store(sign(value.key, version: version, body: body), replacing: nil, of: &own)
            commit.writers[own.id] = own
        }
        try remove(id)
    }

    private mutating func ownWriter() throws(StoreError) -> ValueWriter {
        let identity = commit.author.identity
        return try writer(identity.id, addingWith: identity.publicKey)
    }

    private mutating func sign(_ key: Topic, version: Int64, body: [UInt8]?, overruling era: UInt64? = nil)
        -> SealedRecord
    {
        var record = ValueRecord(key: key, version: version, body: body, lineage: commit.author.lineage)
        record.lineage.overruled = era
        record.previous = commit.author.previous
        let sealed = SealedRecord(signing: record, as: commit.author.identity)
        commit.author.previous = sealed.link
        return sealed
    }

    private mutating func writeCheckpoint(of own: inout ValueWriter) throws(StoreError) {
        let unset = try table.unsetEntries(of: own)
        let floor = unset.map(\.version).filter { $0 <= own.floor + Self.maxFloorStep }.max()
        guard let floor = floor.map({ max($0, own.floor + 1) }) else { return }
        let excluded = Set(unset.map(\.slot) + [Checkpoints.slot])
        let spared = try table.entries(of: own).filter { $0.version <= floor && !excluded.contains($0.slot) }
        let body = Checkpoint(floor: floor, survivors: Set(spared.map(\.slot))).body
        let sealed = sign(ValueRecord.checkpointKey, version: floor, body: body)
        try store(sealed, replacing: value(of: own, slot: sealed.slot), of: &own)
        try apply(checkpoint: sealed.record, of: &own)
    }

    /// A record of our own has come back that would end `ours`. If we were restored from a backup and wrote
    /// `ours` since, it is signed again with a higher version. Returns whether that was done.
    private mutating func overrule(_ returned: ValueRecord, with ours: Row, of writer: inout ValueWriter)
        throws(StoreError) -> Bool
    {
        guard writer.id == commit.author.identity.id, ours.value.key != ValueRecord.checkpointKey,
            returned.version < Limits.valueVersion, let record = try? ValueRecord(ours.value.record),
            commit.author.lineage.wrote(record.lineage, after: returned.lineage)
        else { return false }
        let sealed = sign(
            record.key, version: max(returned.version, writer.floor) + 1, body: record.body,
            overruling: returned.lineage.era)
        try store(sealed, replacing: ours, of: &writer)
        return true
    }

    // MARK: Records from peers

    /// Returns how many of the records were of no use.
    mutating func take(_ parcel: CheckedParcel, from source: PeerID, isVouchedFor: Bool) throws(StoreError)
        -> Int
    {
        let known = try writer(parcel.writer)
        guard known != nil || writerCount < limits.writers * (source == parcel.writer ? 2 : 1) else {
            commit.refused.insert(parcel.writer)
            return parcel.records.count
        }
        var writer = try self.writer(parcel.writer, addingWith: parcel.publicKey)
        var useless = 0
        for sealed in parcel.records where try !take(sealed, of: &writer, from: source) { useless += 1 }
        if useless < parcel.records.count {
            writer.isVouchedFor = isVouchedFor
            if !parcel.name.isEmpty { writer.name = parcel.name }
        }
        commit.writers[writer.id] = writer
        return useless
    }

    /// Drops a writer with all its values.
    mutating func remove(_ id: PeerID) throws(StoreError) {
        guard let writer = try writer(id) else { return }
        commit.changes += try table.removeRecords(of: writer).map {
            Change(writer: id, key: $0.key, version: $0.version, wasSet: true, isSet: false)
        }
        storedBytes -= writer.storedBytes
        checkpoints.known[id] = nil
        commit.writers[id] = writer.emptied
        commit.hasFreedRoom = true
    }

    /// Drops a writer's values whose keys are outside `scope`.
    mutating func prune(_ id: PeerID, keeping scope: TopicScope) throws(StoreError) {
        guard var writer = try writer(id) else { return }
        let kept = Set(try table.entries(of: writer, in: scope).map(\.seq))
        for entry in try table.entries(of: writer) where !kept.contains(entry.seq) {
            let value = try table.value(seq: entry.seq)
            try delete((entry, value), of: &writer)
            commit.changes.append(
                Change(
                    writer: id, key: value.key, version: entry.version, wasSet: value.bodyBytes != nil,
                    isSet: false))
            commit.hasFreedRoom = true
        }
        commit.writers[id] = writer
    }

    private mutating func take(_ sealed: SealedRecord, of writer: inout ValueWriter, from source: PeerID)
        throws(StoreError) -> Bool
    {
        guard try checkpoints.isNews(sealed.offer(by: writer.id), of: writer, in: table) else { return false }
        let old = try value(of: writer, slot: sealed.slot)
        if let old, try overrule(sealed.record, with: old, of: &writer) { return true }
        guard hasRoom(for: sealed, replacing: old?.value, of: writer) else {
            commit.refused.insert(writer.id)
            return false
        }
        try store(sealed, replacing: old, of: &writer, from: source)
        if sealed.record.key == ValueRecord.checkpointKey {
            try apply(checkpoint: sealed.record, of: &writer)
        }
        return true
    }

    private mutating func apply(checkpoint record: ValueRecord, of writer: inout ValueWriter)
        throws(StoreError)
    {
        let checkpoint = Checkpoint(floor: record.version, body: record.body ?? [])
        checkpoints.known[writer.id] = checkpoint
        writer.floor = checkpoint.floor
        commit.hasFreedRoom = true
        for entry in try table.entries(of: writer)
        where entry.slot != Checkpoints.slot && checkpoint.ends(slot: entry.slot, version: entry.version) {
            let row = (entry: entry, value: try table.value(seq: entry.seq))
            guard try !overrule(record, with: row, of: &writer) else { continue }
            try delete(row, of: &writer)
            guard row.value.bodyBytes != nil else { continue }
            commit.changes.append(
                Change(
                    writer: writer.id, key: row.value.key, version: entry.version, wasSet: true, isSet: false)
            )
        }
    }

    // MARK: Room

    private func excess(replacing old: StoredValue?, withBodyBytes bytes: Int?, of writer: ValueWriter)
        -> ValueFailure?
    {
        guard let bytes else { return nil }
        if old?.bodyBytes == nil, writer.setCount >= limits.valuesPerWriter {
            return .tooMany(limit: limits.valuesPerWriter)
        }
        let growth = bytes - (old?.bodyBytes ?? 0)
        return growth > 0 && writer.bodyBytes + growth > limits.bytesPerWriter
            ? .tooManyBytes(limit: limits.bytesPerWriter) : nil
    }

    /// Of the room in all, a writer may take no more than it leaves free, so there is always
    /// some for a small one.
    private func hasRoom(for sealed: SealedRecord, replacing old: StoredValue?, of writer: ValueWriter)
        -> Bool
    {
        let isCheckpoint = sealed.record.key == ValueRecord.checkpointKey
        // What ends values that we have is always taken, since they must not stay.
        if isCheckpoint ? writer.storedBytes > 0 : sealed.record.body == nil && old != nil { return true }
        let isCrowded =
            writer.setCount + writer.unsetCount >= limits.valuesPerWriter + 2 * limits.unsetPerWriter
        guard old != nil || !isCrowded,
            excess(replacing: old, withBodyBytes: sealed.record.body?.count, of: writer) == nil
        else { return false }
        let growth = sealed.encoded.count - (old?.record.count ?? -ValueWriter.overheadBytes)
        return growth <= 0 || writer.id == commit.author.identity.id
            || writer.storedBytes + growth <= limits.bytesInAll - storedBytes - growth
    }

    // MARK: Rows

    private typealias Row = (entry: ValueEntry, value: StoredValue)

    private mutating func writer(_ id: PeerID) throws(StoreError) -> ValueWriter? {
        if let writer = commit.writers[id] { return writer }
        return try table.writer(id)
    }

    private mutating func writer(_ id: PeerID, addingWith publicKey: [UInt8]) throws(StoreError)
        -> ValueWriter
    {
        if let known = try self.writer(id) { return known }
        let writer = try table.addWriter(id, publicKey: publicKey)
        writerCount += 1
        commit.writers[id] = writer
        return writer
    }

    private func value(of writer: ValueWriter, slot: UInt64) throws(StoreError) -> Row? {
        guard let entry = try table.entry(of: writer, slot: slot) else { return nil }
        return (entry, try table.value(seq: entry.seq))
    }

    private mutating func store(
        _ sealed: SealedRecord, replacing old: Row?, of writer: inout ValueWriter, from source: PeerID? = nil
    ) throws(StoreError) {
        let record = sealed.record
        if let old { try delete(old, of: &writer) }
        if let oldBytes = old?.value.bodyBytes, record.body?.count ?? -1 < oldBytes {
            commit.hasFreedRoom = true
        }
        try table.insert(
            sealed.encoded, of: writer, key: record.key, slot: sealed.slot, version: record.version,
            fingerprint: sealed.fingerprint, bodyBytes: record.body?.count, time: time)
        writer.digest ^= sealed.fingerprint
        count(
            1, key: record.key, recordBytes: sealed.encoded.count, bodyBytes: record.body?.count, of: &writer)
        if source == nil {
            writer.isOwn = true
            writer.eras = commit.author.lineage.eras
        }
        commit.changes.append(
            Change(
                writer: writer.id, key: record.key, version: record.version,
                wasSet: old?.value.bodyBytes != nil, isSet: record.body != nil,
                record: (sealed.offer(by: writer.id), sealed.encoded), source: source))
    }

    private mutating func delete(_ row: Row, of writer: inout ValueWriter) throws(StoreError) {
        try table.remove(seq: row.entry.seq)
        writer.digest ^= row.entry.fingerprint
        let value = row.value
        count(-1, key: value.key, recordBytes: value.record.count, bodyBytes: value.bodyBytes, of: &writer)
    }

    private mutating func count(
        _ sign: Int, key: Topic, recordBytes: Int, bodyBytes: Int?, of writer: inout ValueWriter
    ) {
        writer.storedBytes += sign * (recordBytes + ValueWriter.overheadBytes)
        storedBytes += sign * (recordBytes + ValueWriter.overheadBytes)
        guard key != ValueRecord.checkpointKey else { return }
        if bodyBytes == nil { writer.unsetCount += sign } else { writer.setCount += sign }
        writer.bodyBytes += sign * (bodyBytes ?? 0)
    }
}

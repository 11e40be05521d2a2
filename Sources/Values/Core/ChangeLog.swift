import Model

/// The held values, and the values of either kind that have gone, in the order of their last change. A change
/// replaces the earlier entry for its value, so a reader that is behind gets only the newest.
final class ChangeLog {
    /// Past this many, a reader that has stopped reading loses the oldest.
    private static let maxGone = 32_768
    /// A version that no honest count reaches is not passed, so that it cannot use up the numbers.
    private static let maxPassedVersion: Int64 = 1 << 40

    /// Called after each change.
    var onChange: (() -> Void)?
    private(set) var lastSeq = 0
    /// A reader that is not past this has missed something.
    private(set) var lostThrough = 0
    /// The highest version that a trusted writer's held value had when it went.
    private(set) var highestGoneVersion: Int64 = 0
    private(set) var heldCount = 0

    private var entries: [Int: ValueChange] = [:]
    /// Rising. It also has some whose entries have been replaced, as has `goneSeqs`.
    private var seqs: [Int] = []
    private var goneSeqs = Queue<Int>()
    private var latest: [Value.Name: Int] = [:]
    private var holders: [Topic: Set<PeerID>] = [:]

    func held(_ key: Topic, by writer: PeerID) -> Value? {
        let change = latest[Value.Name(writer: writer, key: key, isHeld: true)].flatMap { entries[$0] }
        return if case .set(let value) = change { value } else { nil }
    }

    func held(_ key: Topic) -> [Value] { holders[key, default: []].compactMap { held(key, by: $0) } }

    /// What a new value of the key must pass, of those that are held.
    func highestHeldVersion(of key: Topic) -> Int64 {
        held(key).lazy.filter(\.isTrusted).map(\.version).filter { $0 <= Self.maxPassedVersion }.max() ?? 0
    }

    func hold(_ value: Value) {
        if holders[value.key, default: []].insert(value.writer).inserted { heldCount += 1 }
        append(.set(value))
    }

    func release(_ key: Topic, of writer: PeerID, at time: Timestamp) {
        guard var value = held(key, by: writer) else { return }
        holders[key]?.remove(writer)
        if holders[key]?.isEmpty == true { holders[key] = nil }
        heldCount -= 1
        if value.isTrusted, value.version <= Self.maxPassedVersion {
            highestGoneVersion = max(highestGoneVersion, value.version)
        }
        value.body = []
        value.time = time
        noteGone(value)
    }

    func noteGone(_ value: Value) {
        append(.gone(value))
        goneSeqs.append(lastSeq)
        guard goneSeqs.count > Self.maxGone, let oldest = goneSeqs.first else { return }
        if entries[oldest] != nil { lostThrough = oldest }
        forgetGone(through: oldest)
    }

    /// A lasting value has been set. Readers take that from the store, and must not hear
    /// afterwards that it had gone.
    func noteLasting(_ key: Topic, of writer: PeerID) {
        if !goneSeqs.isEmpty { remove(Value.Name(writer: writer, key: key, isHeld: false)) }
    }

    /// Every reader has got this far.
    func forgetGone(through seq: Int) {
        while let oldest = goneSeqs.first, oldest <= seq {
            _ = goneSeqs.popFirst()
            if let name = entries[oldest]?.value.name { remove(name) }
        }
        compactIfSparse()
    }

    /// Visits the entries after `seq` in order, until `visit` returns false.
    func scan(after seq: Int, visit: (Int, ValueChange) -> Bool) {
        let start = seqs.partitionPoint { $0 > seq }
        for next in seqs[start...] {
            if let entry = entries[next], !visit(next, entry) { return }
        }
    }

    private func append(_ change: ValueChange) {
        lastSeq += 1
        if let replaced = latest.updateValue(lastSeq, forKey: change.value.name) { entries[replaced] = nil }
        entries[lastSeq] = change
        seqs.append(lastSeq)
        compactIfSparse()
        onChange?()
    }

    private func remove(_ name: Value.Name) {
        if let seq = latest.removeValue(forKey: name) { entries[seq] = nil }
    }

    private func compactIfSparse() {
        if seqs.count > 2 * entries.count + 64 { seqs = seqs.filter { entries[$0] != nil } }
    }
}

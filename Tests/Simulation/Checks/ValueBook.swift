import ControlProtocol
import Model

/// Sets what readers see of the lasting values against what was written.
final class ValueBook {
    /// One `value.set` or `value.unset`.
    final class Write {
        enum Outcome { case unknown, done, refused }

        /// Its place among its writer's writes of its key.
        let index: Int
        /// Nil for an unset.
        let body: [UInt8]?
        var outcome = Outcome.unknown
        /// It was made between its writer's backup and restore, so it lasts only if another machine has it.
        var mayBeLost = false

        init(index: Int, body: [UInt8]?) {
            self.index = index
            self.body = body
        }
    }

    private struct Name: Hashable {
        let writer: PeerID
        let key: String
    }

    /// What a reader last saw of a value. `write` is the last that it saw set.
    private struct Sight {
        let version: Int64
        let write: Write?
        let isGone: Bool
    }

    private var writes: [Name: [Write]] = [:]
    private var sights: [PeerID: [Name: Sight]] = [:]
    /// The writes that each backup is sure to hold.
    private var backedUp: [PeerID: Set<ObjectIdentifier>] = [:]
    private var restored: Set<PeerID> = []
    private var count = 0

    func add(_ key: String, by writer: Machine, isUnset: Bool) -> Write {
        let name = Name(writer: writer.id, key: key)
        count += 1
        let write = Write(index: writes[name]?.count ?? 0, body: isUnset ? nil : Array("v\(count)".utf8))
        writes[name, default: []].append(write)
        return write
    }

    func noteBackup(of machine: Machine) {
        backedUp[machine.id] = Set(all(by: machine).filter { $0.outcome == .done }.map(ObjectIdentifier.init))
    }

    func noteRestore(of machine: Machine) {
        restored.insert(machine.id)
        for write in all(by: machine) {
            write.mayBeLost = backedUp[machine.id]?.contains(ObjectIdentifier(write)) != true
        }
    }

    /// A restored reader starts from what its backup held.
    func noteStart(of machine: Machine, isFromBackup: Bool) { if isFromBackup { sights[machine.id] = nil } }

    func note(_ value: ValueSummary, isGone: Bool, seenBy reader: Machine) {
        Tally.count(isGone ? .valuesGone : .valuesSeen)
        let name = Name(writer: value.from, key: value.key)
        let last = sights[reader.id]?[name]
        let write = isGone ? last?.write : write(of: value)
        defer {
            sights[reader.id, default: [:]][name] = Sight(
                version: value.version, write: write, isGone: isGone)
        }
        guard let last, let write else { return }
        // Two lives of a restored writer can reach a reader in either order, but their versions never fall.
        let isEarlier = last.write.map { write.index < $0.index + (last.isGone && !isGone ? 1 : 0) } ?? false
        if value.version < last.version || (isEarlier && !restored.contains(value.from)) {
            Verdict.broke(.successIsTrue, "\(value.key) of \(value.name) has gone back on \(reader.name)")
        }
    }

    /// Call it with the values that the members have agreed on. A stranger's values stay with it.
    func settle(_ values: [ValueSummary], among members: [Machine]) {
        let final = Dictionary(
            uniqueKeysWithValues: values.map { (Name(writer: $0.from, key: $0.key), write(of: $0)) })
        for (name, all) in writes where members.contains(where: { $0.id == name.writer }) {
            let lastDone = all.last { $0.outcome == .done && !$0.mayBeLost }?.index
            let seen = sights.filter { !restored.contains($0.key) }.compactMap { _, sights in
                sights[name].flatMap { sight in sight.write.map { $0.index + (sight.isGone ? 1 : 0) } }
            }
            let least = ([lastDone].compactMap { $0 } + seen).max()
            let isRight =
                final[name].map { $0.index >= least ?? 0 }
                ?? least.map { all[$0...].contains { $0.body == nil && $0.outcome != .refused } } ?? true
            if !isRight {
                Verdict.broke(
                    .successIsTrue,
                    "\(name.key) of \(name.writer.short) ends as \(final[name]?.body?.escaped ?? "unset"), "
                        + "which is older than its write \(least ?? 0)")
            }
        }
    }

    private func all(by machine: Machine) -> [Write] {
        writes.filter { $0.key.writer == machine.id }.flatMap(\.value)
    }

    private func write(of value: ValueSummary) -> Write {
        guard
            let write = writes[Name(writer: value.from, key: value.key)]?.first(where: {
                $0.body == value.body
            })
        else { Verdict.broke(.peerIsItsKey, "\(value.name) never set \(value.key) to \(value.body.escaped)") }
        if write.outcome == .refused {
            Verdict.broke(.successIsTrue, "\(value.body.escaped) was refused, and is there all the same")
        }
        return write
    }
}

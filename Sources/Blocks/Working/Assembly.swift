import Compression
import Disk
import Linux
import Model

/// Puts one version together in the store, from blocks that are there already and blocks that peers
/// give. Every call blocks.
package struct Assembly: Sendable {
    /// A block as a peer has sent it.
    package struct Arrival: Sendable {
        package let number: Int
        let isPacked: Bool
        package let bytes: ArraySlice<UInt8>

        package init(number: Int, isPacked: Bool, bytes: ArraySlice<UInt8>) {
            self.number = number
            self.isPacked = isPacked
            self.bytes = bytes
        }
    }

    /// What is known of the next part of the version.
    package struct Plan: Sendable {
        package var present = BlockSet()
        /// One for each distinct block that is missing.
        package var wanted = BlockSet()
        package var wantedBytes: Int64 = 0
    }

    package struct Outcome: Sendable {
        package var stored: [Int] = []
        /// Of the distinct ones.
        package var storedBytes: Int64 = 0
        /// The places among the arrivals of those that were not what they should be.
        package var rejected: [Int] = []
    }

    /// So many missing blocks are looked for at a time, and so many repeats are remembered. Each
    /// takes about 30 bytes.
    private static let maxInMemory = 1 << 18

    private let store: ShareStore
    private let meter: WorkMeter
    private let sync: FolderSync
    private var contents: ContentFolder
    private var layout: VersionLayout
    /// For a wanted block, the others that have the same bytes.
    private var repeats: [Int32: [Int32]] = [:]

    package init(of version: ShareVersion, in store: ShareStore, meter: WorkMeter) throws {
        try store.prepare()
        self.store = store
        self.meter = meter
        contents = try store.contents()
        sync = try FolderSync(for: contents.directory)
        layout = try VersionLayout(of: version, in: store)
    }

    /// Call when nothing is wanted any more. It copies what it can from the `donors`, and believes the
    /// contents of those that are `whole`. Nil once the version is whole on the disk.
    package mutating func planNextPart(whole: [[UInt8]], donors: [[UInt8]]) throws -> Plan? {
        let part: Range<Int>?
        do { part = try layout.extend(from: &contents) } catch let error as PeerError
            where error.name != .checksumMismatch
        {
            throw PeerError(.invalidShare, "the share cannot be used: \(error.message)")
        }
        guard let part else {
            try store.markWhole(layout.version, table: layout.table, sync: sync)
            return nil
        }
        // The root and the manifest are small, so they are checked and not believed.
        let believed = try store.contentKeys(of: part.upperBound == layout.version.blocks ? whole : [])
        var plan = Plan()
        var rest = part
        repeats = [:]
        while !rest.isEmpty {
            var missing = try findMissing(in: &rest, believing: believed, for: &plan)
            try contents.directory.descriptor.requireRoom(for: plan.wantedBytes)
            for id in donors where id != layout.version.id { try copy(&missing, from: id, for: &plan) }
        }
        return plan
    }

    package mutating func store(_ arrivals: [Arrival]) throws -> Outcome {
        var outcome = Outcome()
        try contents.directory.descriptor.requireRoom(for: Int64(arrivals.reduce(0) { $0 + $1.bytes.count }))
        for (place, arrival) in arrivals.enumerated() {
            guard let block = try layout.table.block(arrival.number) else { throw PeerError.damaged }
            guard
                let bytes = arrival.isPacked
                    ? Zstd.decompress(arrival.bytes, size: block.size)?[...] : arrival.bytes,
                block.matches(bytes)
            else {
                outcome.rejected.append(place)
                continue
            }
            outcome.stored += try write(bytes, as: block, numbered: arrival.number)
            outcome.storedBytes += Int64(block.size)
        }
        return outcome
    }

    /// Goes through the start of `rest`, and returns the number of each distinct block that is
    /// missing there, by its key.
    private mutating func findMissing(
        in rest: inout Range<Int>, believing believed: KeySet, for plan: inout Plan
    ) throws -> [UInt64: Int32] {
        var missing: [UInt64: Int32] = [:]
        var repeatCount = repeats.values.reduce(0) { $0 + $1.count }
        var file: (digest: [UInt8], isThere: Bool) = ([], false)
        let (table, start) = (layout.table, rest.lowerBound)
        try table.visit(from: start) { number, block in
            try meter.advance()
            if file.digest != block.content {
                file = (block.content, try contents.has(block.content, size: block.contentSize))
            }
            if file.isThere, try believed.contains(block.content.key) || contents.read(block) != nil {
                plan.present.insert(number)
            } else if let first = missing[block.hash.key], repeatCount < Self.maxInMemory {
                repeats[first, default: []].append(Int32(number))
                repeatCount += 1
            } else {
                missing[block.hash.key] = missing[block.hash.key] ?? Int32(number)
                plan.wanted.insert(number)
                plan.wantedBytes += Int64(block.size)
            }
            rest = number + 1..<rest.upperBound
            return !rest.isEmpty && missing.count < Self.maxInMemory
        }
        guard rest.lowerBound > start else { throw PeerError.damaged }
        return missing
    }

    private mutating func copy(_ missing: inout [UInt64: Int32], from donor: [UInt8], for plan: inout Plan)
        throws
    {
        guard !missing.isEmpty,
            let table = try unlessMissing({ [store] () throws(SystemError) in try store.table(of: donor) })
        else { return }
        var source = ContentFolder(contents.directory)
        try table.visit { _, offered in
            guard let number = missing[offered.hash.key].map(Int.init),
                let block = try layout.table.block(number),
                case let bytes = try source.readUnchecked(offered), block.matches(bytes[...])
            else { return true }
            try meter.advance(by: block.size)
            for stored in try write(bytes[...], as: block, numbered: number) { plan.present.insert(stored) }
            plan.wanted.remove(number)
            plan.wantedBytes -= Int64(block.size)
            missing[offered.hash.key] = nil
            return !missing.isEmpty
        }
    }

    /// Returns the numbers of the block and of its repeats.
    private mutating func write(_ bytes: ArraySlice<UInt8>, as block: Block, numbered number: Int) throws
        -> [Int]
    {
        try contents.write(bytes, as: block, sync: sync)
        let others = repeats.removeValue(forKey: Int32(number))?.map(Int.init) ?? []
        for other in others {
            guard let twin = try layout.table.block(other), (twin.hash, twin.size) == (block.hash, block.size)
            else {
                throw PeerError(
                    .invalidShare, "the share cannot be used: its manifest lists one block in two ways")
            }
            guard (twin.content, twin.offset) != (block.content, block.offset) else { continue }
            try meter.advance()
            try contents.directory.descriptor.requireRoom(for: Int64(bytes.count))
            try contents.write(bytes, as: twin, sync: sync)
        }
        return [number] + others
    }
}

import Model

/// The lives of a writer that led up to a record. By it, a writer that was restored from a backup tells what
/// it has written since from what the backup held.
///
/// An era names one run of the daemon in which it wrote. Eras rise from each run to the next, and follow the
/// wall clock where that is ahead. Their low bits are random, so two runs that start from one backup differ.
package struct Lineage: Equatable, Sendable {
    private static let maxEras = 8
    private static let randomBits: UInt64 = 24

    /// Newest first. The first is the record's own.
    package let eras: [UInt64]
    /// The era of the record that this one was written again to beat.
    package var overruled: UInt64?

    package init(eras: [UInt64]) { self.eras = Array(eras.prefix(Self.maxEras)) }

    /// The lineage of a new run.
    package func next(date: Timestamp, random: UInt64) -> Lineage {
        let count = max(era >> Self.randomBits + 1, UInt64(date.unixMilliseconds / 1000))
        return Lineage(eras: [count << Self.randomBits | random >> (64 - Self.randomBits)] + eras)
    }

    package var era: UInt64 { eras.first ?? 0 }

    /// Asked of a writer's present lineage, when a record of its own comes back with a higher version
    /// than the one that it has. True if it wrote `ours` after a restore, so that `ours` is the later
    /// one. In doubt, false.
    package func wrote(_ ours: Lineage, after returned: Lineage) -> Bool {
        guard eras.contains(ours.era), !returned.eras.contains(ours.era), returned.overruled != ours.era
        else { return false }
        let mayBeForgotten = returned.eras.count == Self.maxEras && ours.era < returned.eras[Self.maxEras - 1]
        return ours.era == era || !mayBeForgotten
    }
}

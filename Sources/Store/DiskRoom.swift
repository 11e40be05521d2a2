import Linux

/// The room on the disk that holds the database, and how much of it the database leaves free.
package struct DiskRoom {
    let free: Int64
    let total: Int64

    /// Nil if the disk does not say, in which case only a failed write shows that it is full.
    package init?(at path: String) {
        guard let space = try? Files.space(at: path) else { return nil }
        self.init(free: space.free, total: space.total)
    }

    init(free: Int64, total: Int64) {
        self.free = free
        self.total = total
    }

    /// What additions leave for deletions.
    var spare: Int64 { min(2 << 20, total / 6) }

    /// A full log, of 4 MiB, and the growth that it brings may not both fit.
    var isLow: Bool { free < 8 << 20 }

    /// Messages of ordinary sizes are refused, or soon will be.
    package var isFull: Bool { free < max(1 << 20, spare + spare / 2) }

    /// Enough to take a disk that has refused a message for one that no longer would.
    package var isAmple: Bool { !isFull && (!isLow || free >= total / 2) }
}

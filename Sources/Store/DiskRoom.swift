import Linux

/// The room on the disk that holds the database, and how much of it the database leaves free.
package struct DiskRoom {
    /// For 16 MiB in the log and again in the database, and the spare room.
    private static let enoughForAnyMessage: Int64 = 36 << 20

    package let free: Int64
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

    /// Whether a disk that refused a message would now take it, given the least room that it has had since.
    /// A large message is refused while there is still room for small ones, so then the room must have grown.
    package func hasRecovered(from least: DiskRoom) -> Bool {
        guard !isFull else { return false }
        return free >= min(Self.enoughForAnyMessage, total / 2) || (!isLow && free - least.free >= 1 << 20)
    }
}

import Glibc
import Linux

/// Keeps the database able to shrink on a full disk.
///
/// A deletion needs room in the log like any other change, and the log can start again only once it has been
/// folded into the database's file. So that file always has room for what the log holds, the log keeps a
/// reserve, and additions stop short of the end of the disk.
extension Database {
    /// As `cache_size` sets it. What a transaction has changed beyond this is in the log already.
    private static let cacheBytes: Int64 = 1 << 20

    /// A transaction that fails with `noSpace` if it would grow the database into the spare room, unless it
    /// `isPromised`: it finishes something small that an earlier addition has let in.
    func addition<Result>(isPromised: Bool = false, _ body: () throws(StoreError) -> Result)
        throws(StoreError) -> Result
    {
        foldLogIfDiskIsLow()
        defer { foldLogIfDiskIsLow() }
        return try transaction { () throws(StoreError) in
            let before = try size()
            let result = try body()
            let growth = try size() - before
            if growth > 0, !isPromised, let room = DiskRoom(at: path),
                room.free < growth + min(growth, Self.cacheBytes) + room.spare
            {
                throw StoreError(.noSpace, "the disk is nearly full")
            }
            return result
        }
    }

    /// Calls `step` until it returns false. It is to commit at most the given amount of work, which starts at
    /// `largest` and is lowered for as long as the disk has no room for that much in the log.
    func inSteps(ofAtMost largest: Int, _ step: (Int) throws(StoreError) -> Bool) throws(StoreError) {
        var amount = largest
        while true {
            foldLogIfDiskIsLow()
            do {
                guard try step(amount) else { return }
                amount = min(largest, amount * 2)
            } catch {
                guard error.kind == .noSpace, amount > 1 else { throw error }
                amount = max(1, amount / 8)
            }
        }
    }

    /// Gives free pages back to the file system, if there are more than the next few commits would reuse or
    /// the disk is nearly full.
    func reclaimSpace() throws(StoreError) {
        var left = Int(try integer("PRAGMA freelist_count") ?? 0)
        guard left > 256 || (left > 0 && DiskRoom(at: path)?.isFull == true) else { return }
        try inSteps(ofAtMost: 1024) { pages throws(StoreError) in
            try execute("PRAGMA incremental_vacuum(\(pages))")
            left -= pages
            return left > 0
        }
        try foldLog()
    }

    /// Call before committing a transaction that has made the database larger.
    func growFile() throws(StoreError) {
        let needed = try size()
        do {
            guard let status = try Files.status(of: path), status.size < needed else { return }
            // With a margin, so that few commits have to do this.
            try Files.allocate(status.size..<needed + Self.margin(for: needed), in: path)
        } catch {
            throw StoreError(error)
        }
    }

    /// Has the log take the room for a deletion now, however full others make the disk later. If there is
    /// none it goes without, until it is next folded.
    func reserveLog() {
        guard let reserve = try? Self.margin(for: size()), reserve > 0 else { return }
        try? Files.allocate(0..<reserve, in: logPath)
    }

    /// With what the log holds, and what the open transaction has added.
    func size() throws(StoreError) -> Int64 {
        try (integer("PRAGMA page_count") ?? 0) * (integer("PRAGMA page_size") ?? 0)
    }

    /// Up to 256 KiB, in whole pages of any size. It is nothing for a database too small
    /// to be worth shrinking.
    private static func margin(for size: Int64) -> Int64 { min(size / 16, 256 << 10) & ~0xFFFF }

    /// If that fails the log is as it was, and the next commit shows whether it matters.
    private func foldLogIfDiskIsLow() {
        if DiskRoom(at: path)?.isLow == true { try? foldLog() }
    }

    /// Empties the log, and gives back what it has beyond its reserve.
    private func foldLog() throws(StoreError) {
        if let log = try? Files.status(of: logPath), try Self.margin(for: size()) == log.size {
            return try execute("PRAGMA wal_checkpoint(RESTART)")
        }
        try execute("PRAGMA wal_checkpoint(TRUNCATE)")
        reserveLog()
    }
}

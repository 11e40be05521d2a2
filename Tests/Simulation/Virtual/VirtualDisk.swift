import Glibc
import Linux
import Model
import SimulationHooks

/// One machine's disk: a real folder in memory, whose calls may be slow, may fail, or may
/// be the process's last.
final class VirtualDisk {
    enum Fault: CaseIterable { case ioError, noSpace, kill }

    /// The disk of the process whose event is being handled.
    nonisolated(unsafe) static var current: VirtualDisk?

    let path: String
    var isFull = false
    var isSlow = false
    /// The next `skipped` calls work, and the `count` after them meet the fault.
    var armed: (fault: Fault, skipped: Int, count: Int)?
    /// Called at the call that the process does not live to make.
    var onKill: (() -> Void)?

    private let scheduler: Scheduler

    init(path: String, scheduler: Scheduler) throws {
        self.path = path
        self.scheduler = scheduler
        try Files.makeDirectory(path, mode: 0o700)
        hook_disk(
            { VirtualDisk.current?.decide($0) ?? 0 }, { VirtualDisk.current?.isFull == true ? 0 : 1 << 30 })
    }

    var latency: Duration { scheduler.seconds(isSlow ? 0.02...0.5 : 0.00005...0.002) }

    func mend() {
        isFull = false
        isSlow = false
        armed = nil
    }

    /// Keeps the files as they are now. The ended process still has them open, and may be in
    /// the middle of a job.
    func capture() {
        let outer = Self.current.take()
        Verdict.require { try Self.copy(path, to: path + ".kept") }
        Self.current = outer
    }

    /// Puts back what `capture` kept, as files that nobody has open or locked.
    func restore() {
        Verdict.require {
            try Self.remove(path)
            try Files.renameDurably(path + ".kept", to: path)
        }
    }

    /// Call these two between `capture` and `restore`.
    func backUp() { Verdict.require { try Self.copy(path + ".kept", to: path + ".backup") } }

    func fetchBackup() {
        Verdict.require {
            try Self.remove(path + ".kept")
            try Files.renameDurably(path + ".backup", to: path + ".kept")
        }
    }

    static func remove(_ path: String) throws(SystemError) {
        guard try Files.status(of: path)?.isDirectory == true else { return try Files.remove(path) }
        for name in try Files.names(in: path) { try remove(path + "/" + name) }
        try systemCall("remove \(path)") { rmdir(path) }
    }

    private static func copy(_ source: String, to target: String) throws(SystemError) {
        guard try Files.status(of: source)?.isDirectory == true else {
            return try Files.createEmpty(target).writeAll(Files.read(source, limit: 1 << 30))
        }
        try Files.makeDirectory(target, mode: 0o700)
        for name in try Files.names(in: source) { try copy(source + "/" + name, to: target + "/" + name) }
    }

    private func decide(_ call: DiskCall) -> Int32 {
        if isFull, call == DiskCallAdd { return ENOSPC }
        guard let (fault, skipped, count) = armed else { return 0 }
        guard skipped == 0 else {
            armed = (fault, skipped - 1, count)
            return 0
        }
        armed = count > 1 && fault != .kill ? (fault, 0, count - 1) : nil
        Tally.count(fault == .kill ? .killsInDiskCalls : .failedDiskCalls)
        switch fault {
        case .ioError: return EIO
        case .noSpace: return call == DiskCallAdd ? ENOSPC : 0
        case .kill:
            onKill?()
            return 0
        }
    }
}

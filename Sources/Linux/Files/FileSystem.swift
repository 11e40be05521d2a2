import CLinux
import Glibc

/// The file system that holds an open file.
extension FileDescriptor {
    /// The numbers of ext2 to ext4, XFS, Btrfs, F2FS and tmpfs, from statfs(2).
    private static let nativeTypes: Set<UInt32> = [
        0xEF53, 0x5846_5342, 0x9123_683E, 0xF2F5_2010, 0x0102_1994,
    ]
    private static let fuseType: UInt32 = 0x6573_5546

    /// Whether it is one of Linux's own, whose sizes are true and which `syncFileSystem` is known to reach.
    /// That call does nothing on most FUSE mounts.
    package func isOnNativeFileSystem() throws(SystemError) -> Bool {
        try fileSystemType().map(Self.nativeTypes.contains) ?? false
    }

    func isOnFUSE() throws(SystemError) -> Bool { try fileSystemType() == Self.fuseType }

    private func fileSystemType() throws(SystemError) -> UInt32? {
        var info = statfs()
        do { try systemCall("examine a disk") { fstatfs(raw, &info) } } catch {
            guard error.code == ENOSYS else { throw error }
            return nil
        }
        return UInt32(truncatingIfNeeded: info.f_type)
    }

    /// One sync for everything on it.
    package func syncFileSystem() throws(SystemError) { try systemCall("sync") { syncfs(raw) } }

    /// What an ordinary user may still write, and the whole size, in bytes. Nil if it gives no figures, or
    /// ones that contradict each other.
    package func space() throws(SystemError) -> (free: Int64, total: Int64)? {
        var info = statvfs()
        do { try systemCall("examine a disk") { fstatvfs(raw, &info) } } catch {
            guard error.code == ENOSYS || error.code == EOVERFLOW else { throw error }
            return nil
        }
        return info.space
    }
}

extension statvfs {
    /// Reserved blocks do not count as free, even for root: ext4 keeps some of them from everyone.
    var space: (free: Int64, total: Int64)? {
        guard f_blocks > 0, f_frsize > 0, f_bavail <= f_blocks else { return nil }
        func bytes(_ blocks: some BinaryInteger) -> Int64 {
            let product = Int64(clamping: blocks).multipliedReportingOverflow(by: Int64(clamping: f_frsize))
            return product.overflow ? .max : product.partialValue
        }
        return (bytes(f_bavail), bytes(f_blocks))
    }
}

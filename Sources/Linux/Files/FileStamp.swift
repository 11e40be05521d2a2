import Glibc
import Model

/// A file at one moment.
package struct FileStamp: Sendable {
    /// It holds only while the file is open: FAT, exFAT and FUSE give a file a new one at any other time.
    package struct Identity: Hashable, Sendable {
        package let device: UInt64
        package let inode: UInt64
    }

    package let status: FileStatus
    package let identity: Identity
    /// The inode's time, which no program can set back.
    package let changed: FileTime

    init(_ info: stat) {
        status = FileStatus(info)
        identity = Identity(device: UInt64(info.st_dev), inode: UInt64(info.st_ino))
        changed = FileTime(seconds: Int64(info.st_ctim.tv_sec), nanoseconds: info.st_ctim.tv_nsec)
    }

    /// False if the file was changed or replaced between the two.
    package func isUnchanged(since earlier: FileStamp) -> Bool {
        status.size == earlier.status.size && status.modified == earlier.status.modified
            && status.mode == earlier.status.mode && changed == earlier.changed
    }

    package var isLink: Bool { status.isLink }
}

import Glibc
import Model

/// A file at one moment. Two stamps differ if it was changed or replaced between them.
package struct FileStamp: Equatable, Sendable {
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

    package var isLink: Bool { status.mode & S_IFMT == S_IFLNK }
}

import Glibc
import Model

package struct FileStatus: Equatable, Sendable {
    package let size: Int64
    package let modified: FileTime
    package let mode: mode_t
    package let owner: uid_t
    package let group: gid_t
    package let linkCount: UInt64
    /// It may have holes.
    package let usesLessThanItsSize: Bool

    init(_ info: stat) {
        size = max(0, Int64(info.st_size))
        modified = FileTime(seconds: Int64(info.st_mtim.tv_sec), nanoseconds: info.st_mtim.tv_nsec)
        mode = info.st_mode
        owner = info.st_uid
        group = info.st_gid
        linkCount = UInt64(info.st_nlink)
        // A tiny file may live in its inode, and use no block.
        usesLessThanItsSize = size >= 4096 && Int64(info.st_blocks) < size / 512
    }

    package var isRegular: Bool { mode & S_IFMT == S_IFREG }
    package var isDirectory: Bool { mode & S_IFMT == S_IFDIR }
    package var isLink: Bool { mode & S_IFMT == S_IFLNK }
    package var isSocket: Bool { mode & S_IFMT == S_IFSOCK }
    package var isExecutable: Bool { mode & S_IXUSR != 0 }
}

import Glibc
import Model

package struct FileStatus: Equatable, Sendable {
    package let size: Int64
    package let modified: FileTime
    package let mode: mode_t
    package let inode: UInt64

    init(_ info: stat) {
        (size, mode, inode) = (Int64(info.st_size), info.st_mode, UInt64(info.st_ino))
        modified = FileTime(seconds: Int64(info.st_mtim.tv_sec), nanoseconds: info.st_mtim.tv_nsec)
    }

    package var isRegular: Bool { mode & S_IFMT == S_IFREG }
    package var isDirectory: Bool { mode & S_IFMT == S_IFDIR }
    package var isSocket: Bool { mode & S_IFMT == S_IFSOCK }
    package var isExecutable: Bool { mode & S_IXUSR != 0 }
}

import CLinux
import Glibc

/// Whole-file and directory operations, by path.
package enum Files {
    /// Nil if nothing is there. A link that leads nowhere, at `path` or above it, is an error: what it leads
    /// to may be on a volume that is not mounted, and must not be taken for something yet to be made.
    package static func status(of path: String) throws(SystemError) -> FileStatus? {
        var info = stat()
        do {
            try systemCall("examine \(path)") { stat(path, &info) }
        } catch {
            guard error.code == ENOENT else { throw error }
            try checkForBrokenLink(atOrAbove: path)
            return nil
        }
        return FileStatus(info)
    }

    /// False if it cannot be told, so that the caller goes on and meets the error.
    package static func isMissing(_ path: String) -> Bool {
        do { return try status(of: path) == nil } catch { return false }
    }

    /// Fails with `EFBIG` past `limit` bytes.
    package static func read(_ path: String, limit: Int) throws(SystemError) -> [UInt8] {
        let file = try FileDescriptor(opening: path, flags: O_RDONLY)
        var contents: [UInt8] = []
        do {
            while contents.count <= limit, let bytes = try file.read(upTo: 16384), !bytes.isEmpty {
                contents += bytes
            }
        } catch {
            throw SystemError("read \(path)", code: error.code)
        }
        guard contents.count <= limit else { throw SystemError("read \(path)", code: EFBIG) }
        return contents
    }

    /// A new file of mode 0600. Fails if the name is taken.
    package static func createEmpty(_ path: String) throws(SystemError) -> FileDescriptor {
        try FileDescriptor(opening: path, flags: O_WRONLY | O_CREAT | O_EXCL)
    }

    /// Nil if another process holds the lock on this directory or file, which is made if need be.
    /// The lock lasts until the descriptor closes.
    package static func lock(_ path: String) throws(SystemError) -> FileDescriptor? {
        let isDirectory = try status(of: path)?.isDirectory == true
        // NFS passes an exclusive lock to its server only for a file that is open for writing.
        let file = try FileDescriptor(
            opening: path, flags: isDirectory ? O_RDONLY : O_RDWR | O_CREAT | O_NOFOLLOW)
        return try file.tryLock() ? file : nil
    }

    /// After a crash or a power cut the file, of mode 0600, is either as it was or whole.
    /// If `path` is a link, the file that it leads to is replaced.
    package static func writeAtomically(_ bytes: [UInt8], to path: String) throws(SystemError) {
        let path = try status(of: path) == nil ? path : resolvingLinks(in: path)
        let draft = path + ".new"
        try remove(draft)
        do {
            let file = try createEmpty(draft)
            try file.writeAll(bytes)
            try file.sync()
        } catch {
            try? remove(draft)
            throw SystemError("write \(path)", code: error.code)
        }
        try renameDurably(draft, to: path)
    }

    package static func renameDurably(_ source: String, to path: String) throws(SystemError) {
        try systemCall("rename \(source)") { rename(source, path) }
        try syncDirectory(parent(of: path))
    }

    /// It is no error if nothing is there.
    package static func remove(_ path: String) throws(SystemError) {
        do {
            try systemCall("remove \(path)") { unlink(path) }
        } catch {
            if error.code != ENOENT { throw error }
        }
    }

    /// Also makes missing parents, with mode 0755. The umask applies.
    package static func makeDirectory(_ path: String, mode: mode_t) throws(SystemError) {
        guard try status(of: path) == nil else { return }
        try makeDirectory(parent(of: path), mode: 0o755)
        do {
            try systemCall("create \(path)") { mkdir(path, mode) }
        } catch {
            if error.code != EEXIST { throw error }
        }
        do {
            try syncDirectory(parent(of: path))
        } catch {
            // A parent that we may write but not read cannot be synced, nor can any on some file systems.
            if error.code != EACCES, error.code != EINVAL { throw error }
        }
    }

    /// From now on the umask withholds no right from the owner, and only writing from the group.
    package static func keepUmaskFromShuttingOutGroup() { umask(umask(0o027) & 0o027) }

    package static func checkWritable(_ path: String) throws(SystemError) {
        try systemCall("write to \(path)") { access(path, W_OK) }
    }

    package static func names(in directory: String) throws(SystemError) -> [String] {
        var names: [String] = []
        do {
            try Directory(path: directory).forEachEntry { bytes in
                names.append(String(decoding: bytes, as: UTF8.self))
                return true
            }
        } catch {
            throw SystemError("list \(directory)", code: error.code)
        }
        return names
    }

    /// As `FileDescriptor.space`, for the file system that holds `path`.
    package static func space(at path: String) throws(SystemError) -> (free: Int64, total: Int64)? {
        var info = statvfs()
        try systemCall("examine \(path)") { statvfs(path, &info) }
        return info.space
    }

    /// Takes room on the disk for these bytes of a file, which grows if need be. Its content stays.
    package static func allocate(_ bytes: Range<Int64>, in path: String) throws(SystemError) {
        let file = try FileDescriptor(opening: path, flags: O_RDWR)
        var code: Int32
        repeat {
            code = posix_fallocate(file.raw, off_t(bytes.lowerBound), off_t(bytes.count))
        } while code == EINTR
        // ZFS and some others have no way to promise room.
        guard [0, EINVAL, EOPNOTSUPP].contains(code) else { throw SystemError("extend \(path)", code: code) }
    }

    /// For paths that are shown to other processes, whose working directory is not ours.
    package static func absolute(_ path: String) -> String {
        guard !path.hasPrefix("/"), let directory = getcwd(nil, 0) else { return path }
        defer { free(directory) }
        return String(cString: directory) + "/" + path
    }

    package static func parent(of path: String) -> String {
        let parts = path.utf8.split(separator: UInt8(ascii: "/")).dropLast()
        let joined = String(decoding: Array(parts.joined(separator: "/".utf8)), as: UTF8.self)
        return path.utf8.first == UInt8(ascii: "/") ? "/" + joined : joined.isEmpty ? "." : joined
    }

    private static func syncDirectory(_ path: String) throws(SystemError) {
        try FileDescriptor(opening: path, flags: O_RDONLY | O_DIRECTORY).sync()
    }

    /// The absolute path of something that exists, with no link in it.
    private static func resolvingLinks(in path: String) throws(SystemError) -> String {
        guard let resolved = realpath(path, nil) else { throw SystemError("examine \(path)", code: errno) }
        defer { free(resolved) }
        return String(cString: resolved)
    }

    private static func checkForBrokenLink(atOrAbove path: String) throws(SystemError) {
        var info = stat()
        // Spelt with no slash at its end, after which `lstat` would follow a link.
        var nearest = parent(of: path + "/.")
        while lstat(nearest, &info) != 0, nearest != parent(of: nearest) { nearest = parent(of: nearest) }
        guard info.st_mode & S_IFMT == S_IFLNK else { return }
        try systemCall("follow the link \(nearest), which may lead to a volume that is not mounted") {
            stat(nearest, &info)
        }
    }
}

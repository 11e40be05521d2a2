import CLinux
import Glibc

/// Whole-file and directory operations, by path.
package enum Files {
    package struct Status: Sendable {
        package let size: Int
        package let mode: mode_t
        package let owner: uid_t
        package let group: gid_t

        package var isSocket: Bool { mode & S_IFMT == S_IFSOCK }
        package var isDirectory: Bool { mode & S_IFMT == S_IFDIR }
    }

    /// Nil if nothing is there.
    package static func status(of path: String) throws(SystemError) -> Status? {
        var info = stat()
        do {
            try systemCall("examine \(path)") { stat(path, &info) }
        } catch {
            if error.code == ENOENT { return nil }
            throw error
        }
        return Status(size: Int(info.st_size), mode: info.st_mode, owner: info.st_uid, group: info.st_gid)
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
        let file = try FileDescriptor(
            opening: path, flags: isDirectory ? O_RDONLY : O_RDONLY | O_CREAT | O_NOFOLLOW)
        return try file.tryLock() ? file : nil
    }

    /// After a crash or a power cut the file, of mode 0600, is either as it was or whole.
    package static func writeAtomically(_ bytes: [UInt8], to path: String) throws(SystemError) {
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

    /// Also makes missing parents, with mode 0755.
    package static func makeDirectory(_ path: String, mode: mode_t) throws(SystemError) {
        guard try status(of: path) == nil else { return }
        try makeDirectory(parent(of: path), mode: 0o755)
        do {
            try systemCall("create \(path)") { mkdir(path, mode) }
        } catch {
            if error.code != EEXIST { throw error }
        }
        // A parent that we may write but not read cannot be synced, and that is no reason to stop.
        try? syncDirectory(parent(of: path))
    }

    package static func checkWritable(_ path: String) throws(SystemError) {
        try systemCall("write to \(path)") { access(path, W_OK) }
    }

    package static func names(in directory: String) throws(SystemError) -> [String] {
        guard let stream = opendir(directory) else { throw SystemError("list \(directory)", code: errno) }
        defer { closedir(stream) }
        var names: [String] = []
        while let entry = readdir(stream), let offset = MemoryLayout<dirent>.offset(of: \.d_name) {
            names.append(
                String(
                    cString: UnsafeRawPointer(entry).advanced(by: offset).assumingMemoryBound(to: CChar.self))
            )
        }
        return names.filter { $0 != "." && $0 != ".." }
    }

    /// What this process may still write to the file system that holds `path`.
    package static func freeBytes(at path: String) throws(SystemError) -> Int64 {
        var info = statvfs()
        try systemCall("examine \(path)") { statvfs(path, &info) }
        return Int64(clamping: Process.user == 0 ? info.f_bfree : info.f_bavail) * Int64(info.f_frsize)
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
}

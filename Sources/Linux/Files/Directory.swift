import CLinux
import Glibc
import Model

/// An open directory. Its entries are named by bytes, and a link among them is never followed.
package struct Directory: Sendable {
    package let descriptor: FileDescriptor

    package init(path: String) throws(SystemError) {
        descriptor = try FileDescriptor(opening: path, flags: O_RDONLY | O_DIRECTORY)
    }

    private init(_ descriptor: FileDescriptor) { self.descriptor = descriptor }

    /// With a `mode`, it is made if it is missing.
    package func directory(_ name: FileName, creating mode: mode_t? = nil) throws(SystemError) -> Directory {
        if let mode {
            do {
                try systemCall("create \(name)") { mkdirat(descriptor.raw, name.cString, mode) }
            } catch {
                if error.code != EEXIST { throw error }
            }
        }
        return Directory(try file(name, flags: O_RDONLY | O_DIRECTORY))
    }

    package func file(_ name: FileName, flags: Int32, mode: mode_t = 0o600) throws(SystemError)
        -> FileDescriptor
    {
        FileDescriptor(
            owning: try systemCall("open \(name)") {
                openat(descriptor.raw, name.cString, flags | O_CLOEXEC | O_NOFOLLOW, mode)
            })
    }

    package func status(of name: FileName) throws(SystemError) -> FileStatus {
        var info = stat()
        try systemCall("examine \(name)") {
            fstatat(descriptor.raw, name.cString, &info, AT_SYMLINK_NOFOLLOW)
        }
        return FileStatus(info)
    }

    /// In no order.
    package func names(limit: Int = .max) throws(SystemError) -> [FileName] {
        let copy = try systemCall("list a directory") {
            openat(descriptor.raw, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)
        }
        guard let stream = fdopendir(copy) else {
            defer { close(copy) }
            throw SystemError("list a directory", code: errno)
        }
        defer { closedir(stream) }
        var names: [FileName] = []
        while names.count < limit, let entry = readdir(stream),
            let offset = MemoryLayout<dirent>.offset(of: \.d_name)
        {
            let start = UnsafeRawPointer(entry).advanced(by: offset)
            let bytes = UnsafeRawBufferPointer(
                start: start, count: strlen(start.assumingMemoryBound(to: CChar.self)))
            if let name = try? FileName(Array(bytes)) { names.append(name) }
        }
        return names
    }

    /// Never overwrites: a name that is taken gets a number. Returns the name used.
    package func move(
        _ name: FileName, into target: Directory, as wanted: FileName, willTry: (FileName) -> Void = { _ in }
    ) throws(SystemError) -> FileName {
        for number in 1... {
            let candidate = number == 1 ? wanted : wanted.numbered(number)
            willTry(candidate)
            do {
                try rename(name, into: target, as: candidate)
                return candidate
            } catch {
                if error.code != EEXIST { throw error }
            }
        }
        preconditionFailure("the range has no end")
    }

    /// A file, or a folder with all in it. It is no error if nothing is there.
    package func remove(_ name: FileName) throws(SystemError) {
        do throws(SystemError) {
            let isFolder = try status(of: name).isDirectory
            if isFolder {
                let inner = try directory(name)
                while case let names = try inner.names(limit: 4096), !names.isEmpty {
                    for name in names { try inner.remove(name) }
                }
            }
            try systemCall("remove \(name)") {
                unlinkat(descriptor.raw, name.cString, isFolder ? AT_REMOVEDIR : 0)
            }
        } catch {
            if error.code != ENOENT { throw error }
        }
    }

    private func rename(_ name: FileName, into target: Directory, as new: FileName) throws(SystemError) {
        let (from, to, noReplace) = (descriptor.raw, target.descriptor.raw, UInt32(1))
        do {
            try systemCall("rename \(name)") { renameat2(from, name.cString, to, new.cString, noReplace) }
        } catch {
            // NFS and some FUSE file systems lack the flag.
            guard error.code == EINVAL else { throw error }
            guard (try? target.status(of: new)) == nil else {
                throw SystemError("rename \(name)", code: EEXIST)
            }
            try systemCall("rename \(name)") { renameat(from, name.cString, to, new.cString) }
        }
    }
}

extension FileName {
    fileprivate var cString: [CChar] { bytes.map { CChar(truncatingIfNeeded: $0) } + [0] }
}

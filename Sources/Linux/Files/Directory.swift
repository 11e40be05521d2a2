import CLinux
import Glibc
import Model

/// An open directory. Its entries are named by bytes, and a link among them is never followed.
package struct Directory: Sendable {
    package let descriptor: FileDescriptor

    package init(path: String) throws(SystemError) {
        descriptor = try FileDescriptor(opening: path, flags: O_RDONLY | O_DIRECTORY)
    }

    package init(_ descriptor: FileDescriptor) { self.descriptor = descriptor }

    /// With a `mode`, it is made if it is missing.
    package func directory(_ name: FileName, creating mode: mode_t? = nil) throws(SystemError) -> Directory {
        if let mode {
            do { try makeDirectory(name, mode: mode) } catch {
                if error.code != EEXIST { throw error }
            }
        }
        return Directory(try file(name, flags: O_RDONLY | O_DIRECTORY))
    }

    package func directoryIfPresent(_ name: FileName) throws(SystemError) -> Directory? {
        try unlessMissing { () throws(SystemError) in try directory(name) }
    }

    /// Fails with `EEXIST` if the name is taken.
    package func makeDirectory(_ name: FileName, mode: mode_t) throws(SystemError) {
        try systemCall("create \(name)") { mkdirat(descriptor.raw, name.cString, mode) }
    }

    package func file(_ name: FileName, flags: Int32, mode: mode_t = 0o600) throws(SystemError)
        -> FileDescriptor
    {
        FileDescriptor(
            owning: try systemCall("open \(name)") {
                openat(descriptor.raw, name.cString, flags | O_CLOEXEC | O_NOFOLLOW, mode)
            })
    }

    /// Gives the file `name` of this directory a second name in `target`.
    package func link(_ name: FileName, into target: Directory, as new: FileName) throws(SystemError) {
        try systemCall("link \(new)") {
            linkat(descriptor.raw, name.cString, target.descriptor.raw, new.cString, 0)
        }
    }

    package func makeLink(_ name: FileName, to target: [UInt8]) throws(SystemError) {
        try systemCall("create \(name)") { symlinkat(target.cString, descriptor.raw, name.cString) }
    }

    /// Where the symbolic link `name` leads.
    package func target(of name: FileName) throws(SystemError) -> [UInt8] {
        var target = [CChar](repeating: 0, count: Int(PATH_MAX))
        let count = try systemCall("read \(name)") {
            readlinkat(descriptor.raw, name.cString, &target, Int(PATH_MAX))
        }
        return target.prefix(count).map { UInt8(truncatingIfNeeded: $0) }
    }

    package func status(of name: FileName) throws(SystemError) -> FileStatus {
        var info = stat()
        try systemCall("examine \(name)") {
            fstatat(descriptor.raw, name.cString, &info, AT_SYMLINK_NOFOLLOW)
        }
        return FileStatus(info)
    }

    package func statusIfPresent(of name: FileName) throws(SystemError) -> FileStatus? {
        try unlessMissing { () throws(SystemError) in try status(of: name) }
    }

    /// In no order.
    package func names(limit: Int = .max) throws(SystemError) -> [FileName] {
        let stream = try DirectoryStream(self)
        var names: [FileName] = []
        while names.count < limit, let name = try stream.nextName() { names.append(name) }
        return names
    }

    /// Visits each name but `.` and `..`, in no order, until `visit` returns false.
    package func forEachEntry(_ visit: ([UInt8]) throws(SystemError) -> Bool) throws(SystemError) {
        let stream = try DirectoryStream(self)
        while let bytes = try stream.nextEntry(), try visit(bytes) {}
    }

    /// Fails with `EEXIST` if the new name is taken.
    package func rename(_ name: FileName, into target: Directory, as new: FileName) throws(SystemError) {
        do { try rename(name, into: target, as: new, flags: Self.noReplace) } catch {
            // NFS and some FUSE file systems lack the flag.
            guard error.code == EINVAL else { throw error }
            guard try target.statusIfPresent(of: new) == nil else {
                throw SystemError("rename \(name)", code: EEXIST)
            }
            try replace(new, in: target, with: name)
        }
    }

    /// Renames over a file that has the new name, in one step.
    package func replace(_ new: FileName, in target: Directory, with name: FileName) throws(SystemError) {
        try systemCall("rename \(name)") {
            renameat(descriptor.raw, name.cString, target.descriptor.raw, new.cString)
        }
    }

    /// Swaps two entries in one step. False if the file system cannot.
    package func exchange(_ one: FileName, _ other: FileName) throws(SystemError) -> Bool {
        try exchange(one, with: other, in: self)
    }

    package func exchange(_ one: FileName, with other: FileName, in target: Directory) throws(SystemError)
        -> Bool
    {
        // A FUSE server may ignore the flag and replace the other entry, as exfat-fuse 1.4 does.
        guard try !descriptor.isOnFUSE() else { return false }
        do { try rename(one, into: target, as: other, flags: Self.exchange) } catch {
            guard error.code == EINVAL else { throw error }
            return false
        }
        return true
    }

    /// A file, or a folder with all in it. It is no error if nothing is there.
    package func remove(_ name: FileName) throws(SystemError) {
        _ = try unlessMissing { () throws(SystemError) in
            let isFolder = try status(of: name).isDirectory
            if isFolder { try directory(name).removeEntries() }
            try systemCall("remove \(name)") {
                unlinkat(descriptor.raw, name.cString, isFolder ? AT_REMOVEDIR : 0)
            }
        }
    }

    /// Makes the changes to its entries last. A file system that has no such call has nothing more to offer.
    package func sync() throws(SystemError) {
        do { try descriptor.sync() } catch {
            if error.code != EINVAL { throw error }
        }
    }

    private static let removalBatch = 4096
    private static let noReplace: UInt32 = 1
    private static let exchange: UInt32 = 2

    private func removeEntries() throws(SystemError) {
        var previous: [FileName] = []
        while true {
            let batch = try names(limit: Self.removalBatch)
            // A disk may list what cannot be found, and so cannot be removed.
            guard batch != previous else { return }
            for name in batch { try remove(name) }
            guard batch.count == Self.removalBatch else { return }
            previous = batch
        }
    }

    private func rename(_ name: FileName, into target: Directory, as new: FileName, flags: UInt32)
        throws(SystemError)
    {
        try systemCall("rename \(name)") {
            renameat2(descriptor.raw, name.cString, target.descriptor.raw, new.cString, flags)
        }
    }
}

/// Nil if `body` fails because nothing is there. Any other failure is thrown.
package func unlessMissing<Value>(_ body: () throws(SystemError) -> Value) throws(SystemError) -> Value? {
    do { return try body() } catch {
        guard error.code == ENOENT else { throw error }
        return nil
    }
}

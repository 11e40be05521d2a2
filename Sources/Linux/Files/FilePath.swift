import Glibc
import Model

/// A path as bytes. A relative one starts from the directory given to each call, or the working one.
package struct FilePath: Hashable, Sendable, CustomStringConvertible {
    private static let slash = UInt8(ascii: "/")

    package let bytes: [UInt8]

    package init(_ bytes: [UInt8]) { self.bytes = bytes }

    package var description: String { String(decoding: bytes, as: UTF8.self).printable }

    /// Whole, since its end says the most.
    package var quoted: String { "\"\(bytes.escaped)\"" }

    /// Nil for the root, and where the path ends in `.` or `..`.
    package var name: FileName? {
        bytes.split(separator: Self.slash).last.flatMap { try? FileName(Array($0)) }
    }

    /// With its final slash, or empty.
    package var parent: FilePath {
        let end = bytes.lastIndex { $0 != Self.slash } ?? 0
        return FilePath(bytes[..<end].lastIndex(of: Self.slash).map { Array(bytes[...$0]) } ?? [])
    }

    package func appending(_ rest: [UInt8]) -> FilePath {
        FilePath(bytes.isEmpty || bytes.last == Self.slash ? bytes + rest : bytes + [Self.slash] + rest)
    }

    /// Whether `other` is this path or lies below it. Both must be resolved.
    package func contains(_ other: FilePath) -> Bool {
        other.appending([]).bytes.starts(with: appending([]).bytes)
    }

    package func open(flags: Int32, in base: Directory? = nil) throws(SystemError) -> FileDescriptor {
        FileDescriptor(owning: try call("open", in: base) { openat($0, $1, flags | O_CLOEXEC | O_NOCTTY) })
    }

    package func stamp(in base: Directory? = nil, followingLinks: Bool = true) throws(SystemError)
        -> FileStamp
    {
        var info = stat()
        try call("examine", in: base) { fstatat($0, $1, &info, followingLinks ? 0 : AT_SYMLINK_NOFOLLOW) }
        return FileStamp(info)
    }

    package func stampIfPresent(in base: Directory? = nil, followingLinks: Bool = true) throws(SystemError)
        -> FileStamp?
    {
        try unlessMissing { () throws(SystemError) in try stamp(in: base, followingLinks: followingLinks) }
    }

    package func checkReadable(in base: Directory? = nil) throws(SystemError) {
        try call("read", in: base) { faccessat($0, $1, R_OK, 0) }
    }

    /// Gives the file at this path a second name in `target`.
    package func link(in base: Directory, into target: Directory, as name: FileName) throws(SystemError) {
        try call("link", in: base) { linkat($0, $1, target.descriptor.raw, name.cString, 0) }
    }

    package func checkWritable() throws(SystemError) {
        try call("write to", in: nil) { faccessat($0, $1, W_OK | X_OK, 0) }
    }

    /// Absolute, with no links.
    package func resolved() throws(SystemError) -> FilePath {
        var result = [CChar](repeating: 0, count: Int(PATH_MAX))
        try call("find", in: nil) { realpath($1, &result) == nil ? -1 : 0 }
        return FilePath(result.prefix { $0 != 0 }.map { UInt8(truncatingIfNeeded: $0) })
    }

    /// Also makes missing parents, and makes each last. It is no error if something is there.
    package func makeDirectory() throws(SystemError) {
        guard !bytes.isEmpty, (try? stamp()) == nil else { return }
        try parent.makeDirectory()
        do {
            try call("create", in: nil) { mkdirat($0, $1, 0o777) }
        } catch {
            if error.code != EEXIST { throw error }
        }
        do { try Directory(parent).sync() } catch {
            // A parent that we may write but not read cannot be synced.
            if error.code != EACCES { throw error }
        }
    }

    @discardableResult
    private func call(_ verb: String, in base: Directory?, _ body: (Int32, [CChar]) -> Int32)
        throws(SystemError) -> Int32
    {
        let path = (bytes.isEmpty ? Array(".".utf8) : bytes).cString
        return try systemCall("\(verb) \(self)") { body(base?.descriptor.raw ?? AT_FDCWD, path) }
    }
}

extension Directory {
    /// Follows links.
    package init(_ path: FilePath, in base: Directory? = nil) throws(SystemError) {
        descriptor = try path.open(flags: O_RDONLY | O_DIRECTORY, in: base)
    }
}

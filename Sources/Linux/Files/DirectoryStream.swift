import Glibc
import Model

/// Reads a directory's names but `.` and `..`, in no order. A name that stays while others are added or
/// removed comes exactly once; see readdir(3p).
package final class DirectoryStream {
    private static let operation = "list a directory"
    private static let nameOffset = MemoryLayout<dirent>.offset(of: \.d_name) ?? 0

    private let stream: OpaquePointer

    package init(_ directory: Directory) throws(SystemError) {
        let copy = try systemCall(Self.operation) {
            openat(directory.descriptor.raw, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)
        }
        guard let stream = fdopendir(copy) else {
            defer { close(copy) }
            throw SystemError(Self.operation, code: errno)
        }
        self.stream = stream
    }

    deinit { closedir(stream) }

    /// It fails rather than leave one out, so a name of over 255 bytes, which NTFS and exFAT allow, is an error.
    package func nextName() throws(SystemError) -> FileName? {
        guard let bytes = try nextEntry() else { return nil }
        guard let name = try? FileName(bytes) else {
            throw SystemError("take the name \(bytes.escaped)", code: ENAMETOOLONG)
        }
        return name
    }

    func nextEntry() throws(SystemError) -> [UInt8]? {
        while true {
            // Only errno tells a failure from the end.
            errno = 0
            guard let entry = readdir(stream) else {
                let code = errno
                if code == 0 { return nil }
                throw SystemError(Self.operation, code: code)
            }
            let start = UnsafeRawPointer(entry).advanced(by: Self.nameOffset)
            let count = strlen(start.assumingMemoryBound(to: CChar.self))
            let bytes = Array(UnsafeRawBufferPointer(start: start, count: count))
            if bytes != [46], bytes != [46, 46] { return bytes }
        }
    }
}

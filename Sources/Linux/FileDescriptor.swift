import CLinux
import Glibc

/// An open descriptor, which closes when its last owner goes away.
package final class FileDescriptor: Sendable {
    package static let standardInput = FileDescriptor(owning: 0)
    package static let standardOutput = FileDescriptor(owning: 1)
    package static let standardError = FileDescriptor(owning: 2)

    /// For lending to a C call, which must not close it.
    package let raw: Int32

    package init(owning raw: Int32) { self.raw = raw }

    package convenience init(opening path: String, flags: Int32, mode: mode_t = 0o600) throws(SystemError) {
        self.init(owning: try systemCall("open \(path)") { open(path, flags | O_CLOEXEC, mode) })
    }

    // Never retried: Linux frees the number even when close reports EINTR.
    deinit { _ = close(raw) }

    /// The device that holds it, if it is a regular file. Unlike `status`, this never waits for a file
    /// server, unless a sandbox refuses `statx`.
    package func deviceOfRegularFile() throws(SystemError) -> UInt64? {
        var mode: UInt32 = 0
        var device: UInt64 = 0
        guard cached_status(raw, &mode, &device) == 0 else { return try status().isRegular ? 0 : nil }
        return mode & S_IFMT == S_IFREG ? device : nil
    }

    package var isTerminal: Bool { isatty(raw) == 1 }

    /// Empty at the end of input; nil if a non-blocking descriptor has nothing yet.
    package func read(upTo limit: Int) throws(SystemError) -> [UInt8]? {
        try read(upTo: limit) { Glibc.read(raw, $0, limit) }
    }

    func read(upTo limit: Int, by call: (UnsafeMutableRawPointer?) -> Int) throws(SystemError) -> [UInt8]? {
        var outcome: Result<Int?, SystemError> = .success(nil)
        let bytes = [UInt8](unsafeUninitializedCapacity: limit) { buffer, count in
            outcome = Result { () throws(SystemError) in
                try unlessBlocked("read") { call(buffer.baseAddress) }
            }
            count = (try? outcome.get()) ?? 0
        }
        guard let count = try outcome.get() else { return nil }
        // A short read is copied, so that a few bytes do not pin a large allocation.
        return count < limit / 2 ? bytes.withUnsafeBufferPointer { Array($0) } : bytes
    }

    /// Returns how many bytes were taken: 0 if a non-blocking descriptor is full.
    package func write(_ bytes: ArraySlice<UInt8>) throws(SystemError) -> Int {
        try unlessBlocked("write") { bytes.withUnsafeBytes { Glibc.write(raw, $0.baseAddress, $0.count) } }
            ?? 0
    }

    /// Blocks until all is written, even on a descriptor that someone has made non-blocking.
    package func writeAll(_ bytes: [UInt8]) throws(SystemError) { try writeAll(slice: bytes[...]) }

    package func writeAll(slice bytes: ArraySlice<UInt8>) throws(SystemError) {
        var rest = bytes
        while !rest.isEmpty {
            let count = try write(rest)
            rest = rest.dropFirst(count)
            var request = pollfd(fd: raw, events: Int16(POLLOUT), revents: 0)
            if count == 0 { try systemCall("wait") { poll(&request, 1, -1) } }
        }
    }

    package func sync() throws(SystemError) { try systemCall("sync") { fsync(raw) } }

    /// Like `sync`, for a file that has been written. Some FUSE servers store it, and fail,
    /// only when it is closed.
    package func syncWritten() throws(SystemError) {
        try sync()
        let copy = try systemCall("copy a descriptor") { fcntl(raw, F_DUPFD_CLOEXEC, 0) }
        guard close(copy) == 0 || errno == EINTR else { throw SystemError("close", code: errno) }
    }

    package func setNonBlocking() throws(SystemError) {
        try systemCall("set O_NONBLOCK") { fcntl(raw, F_SETFL, fcntl(raw, F_GETFL) | O_NONBLOCK) }
    }

    /// False if another process holds the lock. It lasts until this descriptor closes.
    package func tryLock() throws(SystemError) -> Bool {
        try unlessBlocked("lock") { flock(raw, LOCK_EX | LOCK_NB) } != nil
    }
}

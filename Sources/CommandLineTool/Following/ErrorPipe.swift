import Linux
import Model

/// The standard error of one run of `respond`'s command. It is copied to ours, and its end is kept. While
/// ours is full it is not read, which holds up that command alone.
final class ErrorPipe {
    private static let readBytes = 64 << 10
    /// `PIPE_BUF`: so much fits a pipe that polls as writable.
    private static let writeBytes = 4096

    private let console: Console
    /// Nil once every writer has closed it.
    private var reader: FileDescriptor?
    private var uncopied = ByteQueue()
    /// Nil once it has been taken.
    private var kept: [UInt8]? = []
    private var total: Int64 = 0

    /// `reader` must not block.
    init(_ reader: FileDescriptor, copyingTo console: Console) {
        self.reader = reader
        self.console = console
    }

    var isClosed: Bool { reader == nil && uncopied.isEmpty }
    var interest: Poll.Interest? {
        uncopied.isEmpty ? reader.map { .readable($0) } : .writable(.standardError)
    }

    /// Reads once at most, so that an endless writer holds up nothing else.
    func advance() throws(SystemError) {
        if uncopied.isEmpty { try read() }
        while !uncopied.isEmpty, try Poll.wait(for: [.writable(.standardError)], until: .zero)[0] {
            console.writeError(uncopied.take(min(uncopied.count, Self.writeBytes)))
        }
    }

    /// What has been written so far. If that is too much, its end, after a line that says so.
    func take() throws(SystemError) -> [UInt8] {
        var budget = FileDescriptor.maxPipeBytes
        while budget > 0, case let count = try read(), count > 0 { budget -= count }
        try advance()
        let bytes = kept.take() ?? []
        guard total > bytes.count else { return bytes }
        let notice = Array("peerctl respond: this is the end of \(total) bytes of standard error\n".utf8)
        return notice + bytes.dropFirst(notice.count)
    }

    /// Returns how many bytes came.
    @discardableResult
    private func read() throws(SystemError) -> Int {
        guard let bytes = try reader?.read(upTo: Self.readBytes) else { return 0 }
        if bytes.isEmpty { reader = nil }
        uncopied.append(bytes)
        total += Int64(bytes.count)
        kept = kept.map { Array(($0 + bytes).suffix(Limits.errorOutputBytes)) }
        return bytes.count
    }
}

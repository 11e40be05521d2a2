import ControlProtocol
import Linux
import Model

/// The standard error of one run of `respond`'s command. It is copied to ours, and its end is kept.
final class ErrorPipe {
    private static let readBytes = 64 << 10

    private let console: Console
    /// Nil once every writer has closed it.
    private var reader: FileDescriptor?
    /// Nil once it has been taken.
    private var kept: [UInt8]? = []
    private var total: Int64 = 0

    /// `reader` must not block.
    init(_ reader: FileDescriptor, copyingTo console: Console) {
        self.reader = reader
        self.console = console
    }

    var isClosed: Bool { reader == nil }
    var interest: Poll.Interest? { reader.map { .readable($0) } }

    /// Reads once, so that an endless writer holds up nothing else. Returns how many bytes came.
    @discardableResult
    func advance() throws(SystemError) -> Int {
        guard let bytes = try reader?.read(upTo: Self.readBytes) else { return 0 }
        if bytes.isEmpty { reader = nil }
        console.writeError(bytes)
        total += Int64(bytes.count)
        kept = kept.map { Array(($0 + bytes).suffix(ErrorOutput.maxBytes)) }
        return bytes.count
    }

    /// What has been written so far. If that is too much, its end, after a line that says so.
    func take() throws(SystemError) -> [UInt8] {
        var budget = FileDescriptor.maxPipeBytes
        while budget > 0, case let count = try advance(), count > 0 { budget -= count }
        let bytes = kept.take() ?? []
        guard total > bytes.count else { return bytes }
        let notice = Array("peerctl respond: this is the end of \(total) bytes of standard error\n".utf8)
        return notice + bytes.dropFirst(notice.count)
    }
}

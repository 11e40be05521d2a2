import Linux
import Model

/// A regular file, which must stay as it was.
final class FileSource: ByteSource {
    private static let pieceBytes = 256 << 10

    private let file: FileDescriptor
    private let expected: FileStatus
    private let thread: DiskThread
    private var offset: Int64 = 0

    init(_ file: FileDescriptor, as expected: FileStatus, on thread: DiskThread) {
        (self.file, self.expected, self.thread) = (file, expected, thread)
    }

    func read(completion: @escaping (Result<[UInt8], PeerError>) -> Void) {
        thread.run { [file, expected, offset] in
            let bytes = try file.read(
                upTo: Int(min(Int64(Self.pieceBytes), expected.size - offset + 1)), at: offset)
            let (end, now) = (offset + Int64(bytes.count), try file.status())
            guard bytes.isEmpty ? end == expected.size : end <= expected.size,
                (now.size, now.modified) == (expected.size, expected.modified)
            else {
                throw PeerError(.sourceChanged, "the source changed while it was being sent; send it again")
            }
            return bytes
        } completion: { [self] result in
            offset += Int64((try? result.get().count) ?? 0)
            completion(result)
        }
    }

    func rewound() -> (any ByteSource)? { FileSource(file, as: expected, on: thread) }
}

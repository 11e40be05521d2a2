import Linux
import Model

/// A regular file, which must stay as it was.
final class FileSource: ByteSource {
    private static let pieceBytes: Int64 = 256 << 10

    let canRewind = true

    private let file: FileDescriptor
    private let expected: FileStatus
    private let worker: DiskWorker
    private var offset: Int64 = 0

    init(_ file: FileDescriptor, as expected: FileStatus, on worker: DiskWorker) {
        self.file = file
        self.expected = expected
        self.worker = worker
    }

    func read(completion: @escaping (Result<[UInt8], TransferFailure>) -> Void) {
        worker.run { [file, expected, offset] in
            // One byte past the end shows whether it has grown.
            let count = min(Self.pieceBytes - 1, expected.size - offset) + 1
            let bytes = try file.read(upTo: Int(count), at: offset)
            let (end, now) = (offset + Int64(bytes.count), try file.status())
            guard bytes.isEmpty ? end == expected.size : end <= expected.size,
                (now.size, now.modified) == (expected.size, expected.modified)
            else {
                throw TransferFailure.sourceChanged
            }
            return bytes
        } completion: { [self] result in
            if case .success(let bytes) = result { offset += Int64(bytes.count) }
            completion(result)
        }
    }

    func rewound() -> any ByteSource { FileSource(file, as: expected, on: worker) }

    /// Says whether it has holes. If its listed size is wrong, it gives what to read in its place.
    func examine(
        completion: @escaping (Result<(hasHoles: Bool, unsized: UnsizedFileSource?), TransferFailure>) -> Void
    ) {
        worker.run { [file, expected] in
            try file.isTrueToSize(expected) ? file.hasHoles(expected) : nil
        } completion: { [file, worker] (result: Result<Bool?, TransferFailure>) in
            completion(result.map { ($0 == true, $0 == nil ? UnsizedFileSource(file, on: worker) : nil) })
        }
    }
}

/// A file whose listed size is wrong, as in /proc and /sys. It may read differently each time.
final class UnsizedFileSource: ByteSource {
    private static let pieceBytes = 256 << 10

    let canRewind = true

    private let file: FileDescriptor
    private let worker: DiskWorker
    private var offset: Int64 = 0

    init(_ file: FileDescriptor, on worker: DiskWorker) {
        self.file = file
        self.worker = worker
    }

    func read(completion: @escaping (Result<[UInt8], TransferFailure>) -> Void) {
        worker.run { [file, offset] in
            try file.read(upTo: Self.pieceBytes, at: offset)
        } completion: { [self] result in
            if case .success(let bytes) = result { offset += Int64(bytes.count) }
            completion(result)
        }
    }

    func rewound() -> any ByteSource { UnsizedFileSource(file, on: worker) }
}

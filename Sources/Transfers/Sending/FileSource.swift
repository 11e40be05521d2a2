import Linux
import Model

/// A regular file, which must stay as it was.
package final class FileSource: ByteSource {
    package let canRewind = true
    package let status: FileStatus

    private let file: WorkerOwned<FileDescriptor>
    private var offset: Int64 = 0

    init(_ file: WorkerOwned<FileDescriptor>, as status: FileStatus) {
        self.file = file
        self.status = status
    }

    /// Takes the file as it is when its worker first looks.
    static func open(
        _ file: WorkerOwned<FileDescriptor>,
        completion: @escaping (Result<FileSource, TransferFailure>) -> Void
    ) {
        file.run {
            try $0.status()
        } completion: { result in
            completion(result.map { FileSource(file, as: $0) })
        }
    }

    package func read(upTo limit: Int, completion: @escaping (Result<[UInt8], TransferFailure>) -> Void) {
        file.run { [expected = status, offset] file in
            // One byte past the end shows whether it has grown.
            let count = min(Int64(limit) - 1, expected.size - offset) + 1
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

    package func rewound() -> any ByteSource { FileSource(file, as: status) }

    /// Says whether it has holes. If its listed size is wrong, it gives what to read in its place.
    func examine(
        completion: @escaping (Result<(hasHoles: Bool, unsized: UnsizedFileSource?), TransferFailure>) -> Void
    ) {
        file.run { [status] file in
            try file.isTrueToSize(status) ? file.hasHoles(status) : nil
        } completion: { [file] (result: Result<Bool?, TransferFailure>) in
            completion(result.map { ($0 == true, $0 == nil ? UnsizedFileSource(file) : nil) })
        }
    }
}

/// A file whose listed size is wrong, as in /proc and /sys. It may read differently each time.
final class UnsizedFileSource: ByteSource {
    let canRewind = true

    private let file: WorkerOwned<FileDescriptor>
    private var offset: Int64 = 0

    init(_ file: WorkerOwned<FileDescriptor>) { self.file = file }

    func read(upTo limit: Int, completion: @escaping (Result<[UInt8], TransferFailure>) -> Void) {
        file.run { [offset] in
            try $0.read(upTo: limit, at: offset)
        } completion: { [self] result in
            if case .success(let bytes) = result { offset += Int64(bytes.count) }
            completion(result)
        }
    }

    func rewound() -> any ByteSource { UnsizedFileSource(file) }
}

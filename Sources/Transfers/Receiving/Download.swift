import Compression
import Disk
import Linux
import Mesh
import Model
import Session
import Store

/// Receives one file, by carrying out what its `DownloadState` says on the channel and the disk.
final class Download {
    private struct OpenFiles {
        var partial: PartialFile?
        var folder: PartialFolder?
    }

    private static let smallBytes = 16 << 10

    let transfer: Transfer
    let key: PartialFile.Key

    private let channel: Channel
    private let directory: ReceiveDirectory
    private let arrivals: Arrivals
    private let memory: DownloadMemory
    private let naming: DiskWorker
    private let files: WorkerOwned<OpenFiles>
    private let completion: (TransferFailure?) -> Void
    private let checksum = Checksum()
    private var state = DownloadState.checking
    private var reader = ChunkReader()
    private var segments = SegmentReader()
    private var takenBytes: Int64 = 0
    private var nameChoice: NameChoice?
    /// What has been taken from the channel and has yet to go to the disk's worker.
    private var pieces: [ArraySlice<UInt8>] = []
    /// The size of those, and of what is with the worker.
    private let unwritten: MemoryClaim
    /// What a folder holds between steps. It must not narrow the window, since only more bytes free it.
    private let unpackerInput: MemoryClaim

    init(
        _ transfer: Transfer, channel: Channel, directory: ReceiveDirectory, arrivals: Arrivals,
        workers: ReceiveWorkers, memory: DownloadMemory,
        completion: @escaping (TransferFailure?) -> Void
    ) {
        self.transfer = transfer
        self.channel = channel
        self.directory = directory
        self.arrivals = arrivals
        self.memory = memory
        self.completion = completion
        key = PartialFile.Key(sender: transfer.peer.id, token: transfer.offer.token)
        naming = workers.naming(in: key.sender)
        files = WorkerOwned(OpenFiles(), on: workers.partial(key))
        unwritten = MemoryClaim(on: memory.account)
        unpackerInput = MemoryClaim(on: memory.account)
    }

    private var offer: FileOffer { transfer.offer }

    func start() {
        channel.onChange = { [weak self] in self?.readChannel() }
        transfer.onStop = { [weak self] in self?.handle(.stopped(.stopped($0))) }
        transfer.isPastStoppingNow = { [weak self] in self?.state == .committing }
        arrivals.hasArrived(offer.id, partial: key) { [self] result in
            switch result {
            case .success(let isRepeat): handle(.checked(isRepeat: isRepeat))
            case .failure(let failure): handle(.failed(failure))
            }
        }
    }

    private func handle(_ event: DownloadState.Event) { state.handle(event, of: offer).forEach(perform) }

    private func perform(_ action: DownloadState.Action) {
        switch action {
        case .openPartial:
            onDisk { [directory, key, offer] files in
                let partial = try directory.openPartial(key, size: offer.size, isFolder: offer.isFolder)
                files.partial = partial
                if offer.isFolder {
                    files.folder = try partial.startUnpacking(size: offer.size, leavingHoles: offer.isSparse)
                }
                return partial.existingBytes
            } then: { [self] in
                handle(.opened(existingBytes: $0))
            }
        case .askForBytes(let offset):
            FileReply.start(at: offset).write(to: channel)
            channel.window = memory.window(after: 0)
            transfer.enter(.running)
        case .sum(let range):
            unpacking {
                let bytes = try $0.partial?.file.read(upTo: range.count, at: range.lowerBound) ?? []
                $0.folder?.replay(bytes)
                return bytes
            } then: { [self] (bytes: [UInt8]) in
                checksum.add(bytes[...])
                handle(.summed(bytes: bytes.count))
            }
        case .readChannel: readChannel()
        case .write(let range): write(range)
        case .unpack(let size):
            transfer.progress(to: size)
            unpacking({ $0.folder?.endInput() }, then: { [self] _ in handle(.unpacked) })
        case .seal(let size): seal(size: size)
        case .commit: commit()
        case .discardPartial(let keepingBytes):
            files.run { [directory, key] files in
                files = OpenFiles()
                try directory.discard(key, keepingBytes: keepingBytes)
            }
        case .finish(let failure):
            answer(failure)
            completion(failure)
        }
    }

    private func onDisk<Value: Sendable>(
        _ job: @escaping @Sendable (inout OpenFiles) throws -> Value, then next: @escaping (Value) -> Void
    ) {
        files.run(job, completion: continuing(with: next))
    }

    /// `next` is not called if the job fails, or the download has ended meanwhile.
    private func continuing<Value>(with next: @escaping (Value) -> Void) -> (Result<Value, TransferFailure>)
        -> Void
    {
        { [self] result in
            switch result {
            case .success(let value): if state != .finished { next(value) }
            case .failure(let failure): handle(.failed(failure))
            }
        }
    }

    private func readChannel() {
        if let reason = channel.failure { return handle(.stopped(.theirs(reason))) }
        guard case .receiving = state else { return }
        guard let count = try? takeChunks() else { return handle(.failed(.checksumMismatch)) }
        var ending: DownloadState.Ending? = channel.hasPeerEnded ? .cutShort : nil
        if reader.isAtEnd, channel.incoming.count >= Checksum.byteCount {
            ending = channel.incoming.starts(with: checksum.value) ? .verified : .mismatched
        }
        handle(.arrived(bytes: count, ending: ending))
    }

    /// Returns how many bytes it took. It takes none while a window's worth waits for the disk.
    private func takeChunks() throws(PeerError) -> Int {
        let room = memory.window(after: takenBytes) - unwritten.bytes
        guard room > 0 else { return 0 }
        var count = 0
        // The channel's credit does not bound what segments unpack to.
        while count < room || !offer.isSegmented, case let chunk = reader.peek(channel), !chunk.isEmpty {
            let (taken, piece) = offer.isSegmented ? try segments.read(chunk) : (chunk.count, chunk)
            reader.consume(taken, from: channel)
            guard !piece.isEmpty else { continue }
            checksum.add(piece)
            count += piece.count
            // Small ones are joined, or each would cost a write and keep a large buffer alive.
            if piece.count >= Self.smallBytes {
                pieces.append(piece)
            } else if pieces.last?.count ?? .max < Self.smallBytes {
                pieces[pieces.count - 1] += piece
            } else {
                pieces.append(Array(piece)[...])
            }
        }
        takenBytes += Int64(count)
        unwritten.bytes += count
        channel.window = max(0, memory.window(after: takenBytes) - unwritten.bytes)
        return count
    }

    private func write(_ range: Range<Int64>) {
        let startsWriteback = range.upperBound >> 24 != range.lowerBound >> 24
        unpacking { [pieces, isSparse = offer.isSparse] in
            // An archive is deleted once it is unpacked, so it need never reach the disk.
            guard $0.folder == nil else { return try $0.folder?.append(pieces) ?? () }
            try $0.partial?.file.append(pieces, leavingHoles: isSparse)
            if startsWriteback { $0.partial?.file.startWriteback() }
        } then: { [self] in
            unwritten.bytes -= range.count
            transfer.progress(to: range.upperBound)
            handle(.written(upTo: range.upperBound))
        }
        pieces = []
    }

    /// Like `onDisk`, but a folder then unpacks what it has been given. That goes in steps, so that it can be
    /// stopped, and a peer's transfers take turns.
    private func unpacking<Value: Sendable>(
        _ job: @escaping @Sendable (inout OpenFiles) throws -> Value, then next: @escaping (Value) -> Void
    ) {
        onDisk {
            (try job(&$0), try $0.folder?.step() == true, $0.folder?.heldBytes ?? 0)
        } then: { [self] (value: Value, hasMore: Bool, heldBytes: Int) in
            unpackerInput.bytes = heldBytes
            if hasMore { unpacking({ _ in value }, then: next) } else { next(value) }
        }
    }

    private func seal(size: Int64) {
        transfer.progress(to: size)
        onDisk { [offer] files in
            defer { files = OpenFiles() }
            if offer.isFolder {
                try files.partial?.sealFolder()
            } else {
                try files.partial?.seal(
                    size: size, isExecutable: offer.isExecutable, modified: offer.modified)
            }
        } then: { [self] in
            chooseName()
        }
    }

    private func chooseName() {
        naming.run(
            { [directory, offer, key] in try directory.chooseName(for: offer.name, from: key.sender) },
            completion: continuing { [self] in
                nameChoice = $0
                handle(.sealed)
            })
    }

    private func commit() {
        let choice = nameChoice ?? NameChoice(offer.name)
        let arrival = Arrival(
            sender: transfer.peer.sender, id: offer.id, topic: offer.topic, isFolder: offer.isFolder,
            sentName: offer.name, directory: directory.path, token: offer.token, name: choice.name)
        arrivals.add(arrival, choice: choice, isResumable: offer.size != nil) { [self] result in
            if case .success(let placed) = result {
                transfer.path = placed.arrival.path
                transfer.savedAs = placed.isNameAltered ? placed.arrival.name : nil
            }
            transfer.mayHaveArrived = result.failure?.name == .storageFailed
            handle(.committed(result.failure))
        }
    }

    private func answer(_ failure: TransferFailure?) {
        let takesDetails = transfer.peer.supports(.fileDetails)
        if let failure {
            let isExplained =
                failure.name == .invalidArchive
                || (failure.name == .storageFailed && transfer.peer.may(.learnDiskErrors) == .allowed)
            guard takesDetails, isExplained else { return channel.abort(failure.name) }
            FileReply.refused(failure.name, cause: failure.detail).write(to: channel)
        } else {
            if takesDetails, let name = transfer.savedAs { FileReply.savedAs(name).write(to: channel) }
            FileReply.done.write(to: channel)
        }
        channel.end()
        channel.window = 0
        // The sender aborts the channel when it has read that. What is still on its way is dropped.
        channel.consume(channel.incoming.count)
        channel.onChange = { [weak channel] in channel?.consume(channel?.incoming.count ?? 0) }
    }
}

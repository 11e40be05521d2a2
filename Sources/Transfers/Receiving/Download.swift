import Disk
import Linux
import Mesh
import Model
import Session
import Store

/// Receives one file, by carrying out what its `DownloadState` says on the channel and the disk.
final class Download {
    private static let window = 2 << 20
    private static let smallBytes = 16 << 10

    let transfer: Transfer

    private let channel: Channel
    private let directory: ReceiveDirectory
    private let arrivals: Arrivals
    private let writing: DiskWorker
    private let completion: (TransferFailure?) -> Void
    private let checksum = Checksum()
    private var state = DownloadState.checking
    private var reader = ChunkReader()
    private var partial: PartialFile?
    private var nameChoice: NameChoice?
    /// What has been taken from the channel and has yet to go to the disk's worker.
    private var pieces: [ArraySlice<UInt8>] = []
    /// The size of those, and of what is with the worker.
    private var unwrittenBytes = 0

    init(
        _ transfer: Transfer, channel: Channel, directory: ReceiveDirectory, arrivals: Arrivals,
        writing: DiskWorker,
        completion: @escaping (TransferFailure?) -> Void
    ) {
        self.transfer = transfer
        self.channel = channel
        self.directory = directory
        self.arrivals = arrivals
        self.writing = writing
        self.completion = completion
    }

    var key: PartialFile.Key { PartialFile.Key(sender: transfer.peer.id, token: offer.token) }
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
            onDisk { [directory, key, offer] in
                try directory.openPartial(
                    key, size: offer.size, extraBytes: offer.isFolder ? offer.size ?? 0 : 0)
            } then: { [self] in
                partial = $0
                handle(.opened(existingBytes: $0.existingBytes))
            }
        case .askForBytes(let offset):
            FileReply.start(at: offset).write(to: channel)
            channel.window = Self.window
            transfer.enter(.running)
        case .sum(let range):
            onDisk { [partial] in
                try partial?.file.read(upTo: range.count, at: range.lowerBound) ?? []
            } then: { [self] in
                checksum.add($0[...])
                handle(.summed(bytes: $0.count))
            }
        case .readChannel: readChannel()
        case .write(let range): write(range)
        case .unpack(let size):
            transfer.progress(to: size)
            onDisk(
                { [partial, offer] in try partial?.startUnpacking(size: size, leavingHoles: offer.isSparse) },
                then: unpack)
        case .seal(let size): seal(size: size)
        case .commit: commit()
        case .discardPartial(let keepingBytes):
            writing.run { [directory, key] in try directory.discard(key, keepingBytes: keepingBytes) }
        case .finish(let failure):
            answer(failure)
            completion(failure)
        }
    }

    /// `next` is not called if the job fails, or the download has ended meanwhile.
    private func onDisk<Value: Sendable>(
        _ job: @escaping @Sendable () throws -> Value, then next: @escaping (Value) -> Void
    ) {
        writing.run(job) { [self] result in
            switch result {
            case .success(let value): if state != .finished { next(value) }
            case .failure(let failure): handle(.failed(failure))
            }
        }
    }

    private func readChannel() {
        if let reason = channel.failure { return handle(.stopped(.theirs(reason))) }
        guard case .receiving = state else { return }
        let count = takeChunks()
        var ending: DownloadState.Ending? = channel.hasPeerEnded ? .cutShort : nil
        if reader.isAtEnd, channel.incoming.count >= Checksum.byteCount {
            ending = channel.incoming.starts(with: checksum.value) ? .verified : .mismatched
        }
        handle(.arrived(bytes: count, ending: ending))
    }

    /// Returns how many bytes it took.
    private func takeChunks() -> Int {
        var count = 0
        while case let piece = reader.peek(channel), !piece.isEmpty {
            reader.consume(piece.count, from: channel)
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
        unwrittenBytes += count
        channel.window = max(0, Self.window - unwrittenBytes)
        return count
    }

    private func write(_ range: Range<Int64>) {
        // An archive is deleted once it is unpacked, so it need never reach the disk.
        let startsWriteback = !offer.isFolder && range.upperBound >> 24 != range.lowerBound >> 24
        onDisk { [partial, pieces, isSparse = offer.isSparse] in
            try partial?.file.append(pieces, leavingHoles: isSparse)
            if startsWriteback { partial?.file.startWriteback() }
        } then: { [self] in
            unwrittenBytes -= range.count
            transfer.progress(to: range.upperBound)
            handle(.written(upTo: range.upperBound))
        }
        pieces = []
    }

    /// Goes in steps, so that transfers take turns on the worker.
    private func unpack(_ unpacker: Unpacker?) {
        guard let unpacker else { return handle(.unpacked) }
        onDisk(
            {
                var unpacker = unpacker
                return try unpacker.step() ? unpacker : nil
            }, then: unpack)
    }

    private func seal(size: Int64) {
        transfer.progress(to: size)
        onDisk { [partial, directory, offer, sender = transfer.peer.id] in
            if offer.isFolder {
                try partial?.sealFolder()
            } else {
                try partial?.seal(size: size, isExecutable: offer.isExecutable, modified: offer.modified)
            }
            return try directory.chooseName(for: offer.name, from: sender)
        } then: { [self] in
            nameChoice = $0
            handle(.sealed)
        }
    }

    private func commit() {
        partial = nil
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

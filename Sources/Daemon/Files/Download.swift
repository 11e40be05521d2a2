import Disk
import Linux
import Model
import Session
import Store

/// Receives one file: writes it under a temporary name, verifies and syncs it, and hands it to `Arrivals`.
final class Download {
    private enum Stage {
        /// It may be a repeat, and its partial file may still be another transfer's.
        case checking
        case opening
        /// Reading what an earlier attempt left, for the checksum.
        case summing
        case receiving(PartialFile)
        /// It is verified, and is being unpacked and synced. It no longer needs the sender, but can be stopped.
        case sealing
        /// It is with `Arrivals`, and can no longer be stopped.
        case committing
    }

    private static let window = 2 << 20
    private static let readBytes = 1 << 20
    private static let smallBytes = 16 << 10
    /// After these, the sender may go on from what has arrived.
    private static let interruptions: [PeerError.Name] = [.peerUnreachable, .timeout, .stopping]

    private unowned let service: Downloads
    private let transfer: Transfer
    private let channel: Channel
    private let checksum = Checksum()
    private var stage = Stage.checking
    private var reader = ChunkReader()
    private var position: Int64 = 0
    /// What has been taken from the channel, and waits for the disk thread or is with it.
    private var unwritten: (pieces: [ArraySlice<UInt8>], bytes: Int) = ([], 0)
    private var isWriting = false
    private var completion: ((PeerError?) -> Void)?

    init(
        _ transfer: Transfer, channel: Channel, service: Downloads, completion: @escaping (PeerError?) -> Void
    ) {
        self.transfer = transfer
        self.channel = channel
        self.service = service
        self.completion = completion
    }

    private var offer: FileOffer { transfer.offer }
    private var key: PartialFile.Key { PartialFile.Key(sender: transfer.peer.id, token: offer.token) }

    func start() {
        channel.onChange = { [weak self] in self?.advance() }
        service.arrivals.hasArrived(offer.id, partial: key) { [self] result in
            guard let isRepeat = proceed(result) else { return }
            stage = .opening
            // If we have it already, only our receipt was lost.
            if isRepeat { finish(nil) } else { openPartial() }
        }
    }

    func stop(_ reason: PeerError.Name) {
        switch stage {
        case .committing: return
        case .sealing where reason == .peerUnreachable: return
        default: break
        }
        let cause =
            reason == .peerUnreachable
            ? "the session with \(transfer.peer.label) ended" : "the transfer was stopped (\(reason.text))"
        finish(PeerError(reason, cause))
    }

    private func openPartial() {
        service.writing.run { [directory = service.directory, key, offer] in
            try directory.openPartial(key, size: offer.size, extraBytes: offer.isFolder ? offer.size ?? 0 : 0)
        } completion: { [self] result in
            guard let partial = proceed(result) else { return }
            stage = .summing
            FileReply.start(at: partial.existingBytes).write(to: channel)
            channel.window = Self.window
            transfer.enter(.running)
            sumExisting(partial)
        }
    }

    private func sumExisting(_ partial: PartialFile) {
        guard position < partial.existingBytes else {
            stage = .receiving(partial)
            return advance()
        }
        let count = Int(min(partial.existingBytes - position, Int64(Self.readBytes)))
        service.writing.run { [position] in
            try partial.file.read(upTo: count, at: position)
        } completion: { [self] result in
            guard let bytes = proceed(result) else { return }
            guard !bytes.isEmpty else {
                return finish(PeerError(.checksumMismatch, "the partial file has shrunk"))
            }
            checksum.add(bytes[...])
            position += Int64(bytes.count)
            sumExisting(partial)
        }
    }

    private func advance() {
        guard completion != nil else { return }
        if let failure = channel.failure { return stop(failure) }
        guard case .receiving(let partial) = stage else { return }
        takeChunks()
        guard position <= offer.size ?? .max else {
            return finish(PeerError(.protocolError, "the file is longer than it was said to be"))
        }
        guard !isWriting else { return }
        guard unwritten.pieces.isEmpty else { return write(to: partial) }

        guard reader.isAtEnd, channel.incoming.count >= Checksum.byteCount else {
            return channel.hasPeerEnded ? finish(PeerError(.protocolError, "the file is cut short")) : ()
        }
        guard position == offer.size ?? position, channel.incoming.starts(with: checksum.value) else {
            return finish(PeerError(.checksumMismatch, "what arrived differs from the source"))
        }
        stage = .sealing
        transfer.progress(to: position)
        guard offer.isFolder else { return seal(partial) }
        service.writing.run { [position, offer] in
            try partial.startUnpacking(size: position, leavingHoles: offer.isSparse)
        } completion: { [self] result in
            if let unpacker = proceed(result) { unpack(unpacker, partial) }
        }
    }

    private func takeChunks() {
        while case let piece = reader.peek(channel), !piece.isEmpty {
            reader.consume(piece.count, from: channel)
            checksum.add(piece)
            position += Int64(piece.count)
            // Small ones are joined, lest each cost a write and keep a large buffer alive.
            if piece.count >= Self.smallBytes {
                unwritten.pieces.append(piece)
            } else if unwritten.pieces.last?.count ?? .max < Self.smallBytes {
                unwritten.pieces[unwritten.pieces.count - 1] += piece
            } else {
                unwritten.pieces.append(Array(piece)[...])
            }
            unwritten.bytes += piece.count
        }
        channel.window = max(0, Self.window - unwritten.bytes)
    }

    private func write(to partial: PartialFile) {
        let (pieces, bytes, end) = (unwritten.pieces, unwritten.bytes, position)
        unwritten.pieces = []
        isWriting = true
        // An archive is deleted once it is unpacked, so it need never reach the disk.
        let startsWriteback = !offer.isFolder && end >> 24 != (end - Int64(bytes)) >> 24
        service.writing.run { [isSparse = offer.isSparse] in
            try partial.file.append(pieces, leavingHoles: isSparse)
            if startsWriteback { partial.file.startWriteback() }
        } completion: { [self] result in
            guard proceed(result) != nil else { return }
            unwritten.bytes -= bytes
            isWriting = false
            transfer.progress(to: end)
            advance()
        }
    }

    private func unpack(_ unpacker: Unpacker, _ partial: PartialFile) {
        service.writing.run {
            var unpacker = unpacker
            return try unpacker.step() ? unpacker : nil
        } completion: { [self] (result: Result<Unpacker?, PeerError>) in
            guard let next = proceed(result) else { return }
            if let next { unpack(next, partial) } else { seal(partial) }
        }
    }

    private func seal(_ partial: PartialFile) {
        service.writing.run { [directory = service.directory, sender = transfer.peer.id, offer, position] in
            if offer.isFolder {
                try partial.sealFolder()
            } else {
                try partial.seal(size: position, isExecutable: offer.isExecutable, modified: offer.modified)
            }
            return try directory.chooseName(for: offer.name, from: sender)
        } completion: { [self] result in
            if let choice = proceed(result) { commit(as: choice) }
        }
    }

    private func commit(as choice: NameChoice) {
        stage = .committing
        transfer.isPastStopping = { true }
        let arrival = Arrival(
            sender: transfer.peer.sender, id: offer.id, topic: offer.topic, isFolder: offer.isFolder,
            sentName: offer.name, directory: service.directory.path, token: offer.token, name: choice.name)
        service.arrivals.add(arrival, choice: choice, isResumable: offer.size != nil) { [self] result in
            if case .success(let placed) = result {
                transfer.path = placed.arrival.path
                transfer.savedAs = placed.isNameAltered ? placed.arrival.name : nil
            }
            transfer.mayHaveArrived = result.failure?.name == .storageFailed
            finish(result.failure)
        }
    }

    /// The value, unless the step failed or the download has ended meanwhile.
    private func proceed<Value>(_ result: Result<Value, PeerError>) -> Value? {
        if let error = result.failure { finish(error) }
        guard completion != nil, case .success(let value) = result else { return nil }
        return value
    }

    private func finish(_ error: PeerError?) {
        guard let completion = completion.take() else { return }
        switch stage {
        case .checking, .committing: break
        case .opening, .summing, .receiving, .sealing:
            // What has no size cannot be recognised when it is sent again.
            let isResumable = offer.size != nil && error.map { Self.interruptions.contains($0.name) } == true
            service.writing.run { [directory = service.directory, key] in
                try directory.discard(key, keepingBytes: isResumable)
            }
        }
        answer(error)
        completion(error)
    }

    private func answer(_ error: PeerError?) {
        let takesDetails = transfer.peer.driver.activeLink?.hello.has(.fileDetails) == true
        if let error {
            // What our disk says may name our paths, which are no business of a guest's.
            let isExplained =
                error.name == .invalidArchive || (error.name == .storageFailed && transfer.peer.isTrusted)
            guard takesDetails, isExplained else { return channel.abort(error.name) }
            FileReply.refused(error.name, cause: error.message).write(to: channel)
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

import Disk
import Linux
import Model
import Session
import Store

/// Receives one file: written under a temporary name, verified, synced, renamed and announced, in that order.
final class Download {
    private static let window = 2 << 20
    private static let readBytes = 1 << 20
    private static let smallBytes = 16 << 10

    private unowned let service: Downloads
    private let transfer: Transfer
    private let channel: Channel
    private let checksum = Checksum()
    private var reader = ChunkReader()
    private var partial: ReceiveDirectory.Partial?
    private var isOpening = false
    private var position: Int64 = 0
    private var isSumming = true
    /// What has been taken from the channel, and waits for the disk thread or is with it.
    private var unwritten: (pieces: [ArraySlice<UInt8>], bytes: Int) = ([], 0)
    private var isWriting = false
    /// From here on it is seen through, whatever becomes of the channel.
    private var isVerified = false
    private var completion: ((PeerError?) -> Void)?

    init(
        _ transfer: Transfer, channel: Channel, service: Downloads, completion: @escaping (PeerError?) -> Void
    ) {
        (self.transfer, self.channel, self.service, self.completion) = (
            transfer, channel, service, completion
        )
    }

    private var offer: FileOffer { transfer.offer }
    private var retryKey: String { "\0file \(offer.id)" }

    func start() {
        channel.onChange = { [weak self] in self?.advance() }
        service.storage.read { [sender = transfer.peer.id, retryKey] store throws(StoreError) in
            try store.inbox.has(key: retryKey, from: sender)
        } completion: { [self] result in
            guard let isRepeat = proceed(result) else { return }
            guard isRepeat else { return openPartial() }
            // We have it already, and only our receipt was lost, perhaps in a crash that left an archive.
            discardUnopened()
            finish(nil)
        }
    }

    func stop(_ reason: PeerError.Name) {
        guard !isVerified else { return }
        let cause =
            reason == .peerUnreachable
            ? "the session with \(transfer.peer.label) ended" : "the transfer was stopped (\(reason.text))"
        finish(PeerError(reason, cause))
    }

    private func openPartial() {
        isOpening = true
        service.writing.run { [directory = service.directory, sender = transfer.peer.id, offer] in
            try directory.reclaim(offer.id, from: sender, token: offer.token)
            return try directory.openPartial(
                from: sender, token: offer.token, size: offer.size,
                extraBytes: offer.isFolder ? offer.size ?? 0 : 0)
        } completion: { [self] result in
            (partial, isOpening) = (try? result.get(), false)
            guard let partial = proceed(result) else { return }
            FileReply.start(at: partial.existingBytes).write(to: channel)
            channel.window = Self.window
            transfer.enter(.running)
            sumExisting(partial)
        }
    }

    private func discardUnopened() {
        service.writing.run { [directory = service.directory, sender = transfer.peer.id, offer] in
            directory.discardPartial(from: sender, token: offer.token)
        }
    }

    private func sumExisting(_ partial: ReceiveDirectory.Partial) {
        guard position < partial.existingBytes else {
            isSumming = false
            return advance()
        }
        service.writing.run { [position] in
            try partial.file.read(upTo: Self.readBytes, at: position)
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
        guard completion != nil, !isVerified else { return }
        if let failure = channel.failure { return stop(failure) }
        guard !isSumming, let partial else { return }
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
        isVerified = true
        transfer.progress(to: position)
        guard offer.isFolder else { return publish(partial) }
        service.writing.run(partial.startUnpacking) { [self] in proceed($0).map { unpack($0, partial) } }
    }

    private func write(to partial: ReceiveDirectory.Partial) {
        let (pieces, bytes, end) = (unwritten.pieces, unwritten.bytes, position)
        (unwritten.pieces, isWriting) = ([], true)
        // An archive is deleted once it is unpacked, so it need never reach the disk.
        let startsWriteback = !offer.isFolder && end >> 24 != (end - Int64(bytes)) >> 24
        service.writing.run {
            try partial.file.append(pieces: pieces)
            if startsWriteback { partial.file.startWriteback() }
        } completion: { [self] result in
            guard proceed(result) != nil else { return }
            (unwritten.bytes, isWriting) = (unwritten.bytes - bytes, false)
            transfer.progress(to: end)
            advance()
        }
    }

    private func unpack(_ unpacker: Unpacker, _ partial: ReceiveDirectory.Partial) {
        service.writing.run {
            var unpacker = unpacker
            return try unpacker.step() ? unpacker : nil
        } completion: { [self] (result: Result<Unpacker?, PeerError>) in
            guard let next = proceed(result) else { return }
            if let next { unpack(next, partial) } else { publish(partial) }
        }
    }

    private func publish(_ partial: ReceiveDirectory.Partial) {
        let (directory, sender, offer) = (service.directory, transfer.peer.id, offer)
        service.writing.run {
            try directory.publish(
                partial, id: offer.id, from: sender, as: offer.name, isFolder: offer.isFolder,
                isExecutable: offer.isExecutable, modified: offer.modified)
        } completion: { [self] result in
            guard let name = proceed(result) else { return }
            let path = directory.path(of: name, from: sender)
            let message = Message(
                id: offer.id, topic: offer.topic, body: name.bytes, key: retryKey, file: path)
            service.inbox.add(message, from: transfer.peer) { [self] error in
                if error == nil {
                    transfer.path = path
                } else {
                    service.writing.run {
                        directory.unpublish(partial, from: sender, named: name, isFolder: offer.isFolder)
                    }
                }
                finish(error)
            }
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
        // What has no size cannot be recognised when it is sent again.
        let isResumable =
            offer.size != nil && [.peerUnreachable, .timeout, .stopping, .peerFull].contains(error?.name)
        if let partial { service.writing.run { partial.discard(keepingBytes: isResumable) } }
        // Now, and not once it is open: by then another transfer may be using the same file.
        if isOpening, !isResumable { discardUnopened() }
        if let error {
            channel.abort(error.name)
        } else {
            FileReply.done.write(to: channel)
            channel.end()
            channel.onChange = nil
            channel.window = 0
        }
        completion(error)
    }
}

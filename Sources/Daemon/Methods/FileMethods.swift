import ControlProtocol
import Disk
import Linux
import Model
import Session

/// The methods that send files, and follow or stop transfers.
final class FileMethods: MethodGroup {
    let services: Services
    private let run = Nonce.random()
    private var counter: UInt64 = 0
    /// Sources of no stated size whose end awaits `file.end`, by connection.
    private var unconfirmed: [ObjectIdentifier: PipeSource] = [:]

    init(_ services: Services) { self.services = services }

    func register(with router: Router) {
        router.on(.fileSend, send)
        router.on(.fileEnd, end)
        router.on(.transferList) { [services] in $0.reply(["transfers": services.transfers.all]) }
        router.on(.transferCancel, cancel)
    }

    private func send(_ call: Call) throws {
        let (params, connection) = (call.params, call.connection)
        guard !services.uploads.isFull else {
            throw PeerError(.busy, "\(Uploads.maxUploads) files are being sent, the limit; try again")
        }
        let status = try call.descriptor?.status()
        let (recipients, offer) = (
            try Recipients(params), try offer(params, regularFile: status?.isRegular == true ? status : nil)
        )
        let isQueued = try params.optional("queue") ?? false
        let ttl = try call.timeToLive(of: "file")
        let (timeout, wantsProgress) = (
            try call.timeout(default: Limits.sendTimeout), try params.optional("progress") ?? false
        )
        let needsConfirming = try params.optional("confirm") == true && offer.size == nil
        var raw: RawConnection?
        let source: any ByteSource
        switch try DataPath(call) {
        case .descriptor(let file):
            if let status, status.isRegular {
                source = FileSource(file, as: status, on: services.reading)
            } else {
                source = try pipe(file, unread: [], offer: offer, confirmedBy: needsConfirming ? call : nil)
            }
        case .connection:
            guard let detached = call.detach() else { return }
            raw = detached
            detached.reply(.success(["id": offer.id.description]))
            source = try pipe(detached.socket, unread: detached.unread, offer: offer, confirmedBy: nil)
        }
        let sending = FileSending(
            offer, source: source, isQueued: isQueued, timeout: timeout, services: services)
        (sending.ttl, sending.observer) = (ttl, wantsProgress ? connection : nil)
        sending.isRetry = try params.optional("retry_of", as: String.self) != nil
        let rawSource = raw == nil ? nil : source as? PipeSource
        rawSource?.onHangUp = { [weak sending] in sending?.cancel() }
        if raw == nil { call.atEnd(sending.cancel) }
        let leftOut = services.addressing.leftOut(of: recipients, isQueued: isQueued)
        sending.run(to: recipients) { [raw] result in
            rawSource?.onHangUp = nil
            let answer = leftOut.added(
                to: result.mapError { CallFailure($0) }.flatMap { Call.answer(to: offer.id, $0) })
            if let raw { raw.reply(answer) } else { call.finish(answer) }
        }
    }

    /// A retry keeps its ID, by which a recipient knows what it already has.
    private func id(_ params: JSONObject) throws -> MessageID {
        guard let text: String = try params.optional("retry_of") else {
            counter += 1
            return MessageID(run: run, counter: counter)
        }
        guard let id = MessageID(text), id.run == run, id.counter <= counter,
            services.transfers.active(withID: id.description).isEmpty
        else {
            throw PeerError.invalid("\"retry_of\" is not the ID of a send that has ended since peerd started")
        }
        guard try params.optional("queue") != true else {
            throw PeerError.invalid("\"retry_of\" is for a file without \"queue\"")
        }
        return id
    }

    private func offer(_ params: JSONObject, regularFile status: FileStatus?) throws -> FileOffer {
        var offer = FileOffer(
            id: try id(params), name: try FileName(params.requiredBytes("name")), token: Nonce(0))
        offer.isFolder = try params.optional("folder") ?? false
        offer.topic = try params.optional("topic") ?? .none
        offer.size = try status?.size ?? params.optional("size", as: Int.self).map { Int64($0) }
        guard offer.size ?? 0 <= FileOffer.maxSize else {
            throw PeerError(.noSpace, "the file is larger than any disk")
        }
        offer.isSparse = try params.optional("sparse") ?? false
        offer.isExecutable = try params.optional("executable") ?? status?.isExecutable ?? false
        offer.modified = status?.modified
        if let seconds: Double = try params.optional("mtime") {
            guard let whole = Int64(exactly: seconds.rounded(.down)) else {
                throw PeerError.invalid("\"mtime\" is out of range")
            }
            offer.modified = FileTime(seconds: whole, nanoseconds: try params.optional("mtime_ns") ?? 0)
        }
        let version: String = try params.optional("version") ?? ""
        let traits: JSONObject = [
            "size": offer.size.map(JSON.integer), "folder": offer.isFolder, "version": version,
            "time": offer.modified.map { "\($0.seconds).\($0.nanoseconds)" },
        ]
        let digest = Checksum()
        digest.add((offer.name.bytes + traits.json.line)[...])
        offer.token =
            offer.size == nil ? .random() : Nonce(digest.value.prefix(8).reduce(0) { $0 << 8 | UInt64($1) })
        return offer
    }

    private func pipe(
        _ descriptor: FileDescriptor, unread: [UInt8], offer: FileOffer, confirmedBy call: Call?
    ) throws -> PipeSource {
        guard
            let source = try? PipeSource(
                descriptor, unread: unread, size: offer.size, needsConfirming: call != nil, loop: node.loop)
        else {
            throw PeerError.invalid("the descriptor must be a regular file, a pipe or a socket")
        }
        guard let call, let key = call.connection.map(ObjectIdentifier.init) else { return source }
        guard unconfirmed[key] == nil else {
            throw PeerError(.busy, "this connection has a file that awaits file.end already")
        }
        unconfirmed[key] = source
        call.atEnd { [self] in if unconfirmed[key] === source { unconfirmed[key] = nil } }
        return source
    }

    private func end(_ call: Call) {
        call.connection.flatMap { unconfirmed.removeValue(forKey: ObjectIdentifier($0)) }?.isEndConfirmed =
            true
        call.reply()
    }

    private func cancel(_ call: Call) throws {
        let id: String = try call.params.required("id")
        let chosen = services.transfers.active(withID: id)
        guard !chosen.isEmpty else {
            throw PeerError(
                .notFound, "no transfer with the ID \(id.quoted) is under way; see `peerctl transfers`")
        }
        var tooLate: PeerError?
        for transfer in chosen {
            let title = "\(transfer.offer.name) \(transfer.isSending ? "to" : "from") \(transfer.peer.label)"
            guard !transfer.isPastStopping() else {
                tooLate = PeerError(.tooLate, "it is too late to stop \(title): all of it has been sent")
                continue
            }
            transfer.stop?(.cancelled)
            guard transfer.mayHaveArrived else { continue }
            tooLate = PeerError(.tooLate, "\(title) is not sent again, but it may have arrived already")
        }
        services.fileQueue.saveRemovals { error in
            let unsaved = error.map {
                PeerError($0.name, "it is stopped, but would be sent after a restart: \($0.message)")
            }
            call.finish(with: (unsaved ?? tooLate).map { .failure($0) } ?? .success(["id": id]))
        }
    }
}

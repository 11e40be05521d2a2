import ControlProtocol
import Disk
import Linux
import Mesh
import Model
import Session
import Transfers

/// The methods that send files.
final class FileSendMethods: MethodGroup {
    private static let rememberedSends = 4096

    let context: MethodContext
    private let sender: FileSender
    /// Sources of no stated size whose end awaits `file.end`, by connection.
    private var unconfirmed: [ObjectIdentifier: PipeSource] = [:]
    /// By connection, the ID of the first file that it has queued, which names the series of them all.
    private var queuedSeries: [ObjectIdentifier: MessageID] = [:]
    /// The last sends of users whom rules limit, who may retry only their own.
    private var limitedSends = Queue<(id: MessageID, user: UInt32)>()

    init(_ sender: FileSender, _ context: MethodContext) {
        self.sender = sender
        self.context = context
    }

    func register(with router: Router) {
        router.on(Methods.fileSend, send)
        router.on(Methods.fileEnd) { [self] _, call in
            call.connection.flatMap { unconfirmed.removeValue(forKey: ObjectIdentifier($0)) }?
                .isEndConfirmed = true
            call.reply()
        }
    }

    private func send(_ parameters: FileSendParameters, _ call: Call<FileSendReply>) throws {
        guard !sender.isFull else {
            throw PeerError(.busy, "\(FileSender.maxUploads) files are being sent, the limit; try again")
        }
        try call.require(.file, on: parameters.topic.text)
        let id = try id(parameters, by: call.user)
        if call.user.isLimited {
            limitedSends.append((id, call.user.id))
            if limitedSends.count > Self.rememberedSends { _ = limitedSends.popFirst() }
        }
        let series = parameters.isQueued ? call.connection.map { self.series(of: $0, first: id) } ?? id : id
        guard let file = call.descriptor, let device = try file.deviceOfRegularFile() else {
            return try send(nil, id: id, in: series, parameters, call)
        }
        sender.open(file, on: device, in: series) { [self] result in
            guard call.connection != nil, let file = call.value(of: result) else { return }
            do {
                // Another retry may have taken the ID meanwhile.
                try send(
                    file, id: parameters.retryOf == nil ? id : self.id(parameters, by: call.user), in: series,
                    parameters,
                    call)
            } catch {
                call.fail(error)
            }
        }
    }

    private func series(of connection: ControlConnection, first id: MessageID) -> MessageID {
        let key = ObjectIdentifier(connection)
        if let series = queuedSeries[key] { return series }
        queuedSeries[key] = id
        connection.whenClosed { [self] in queuedSeries[key] = nil }
        return id
    }

    private func send(
        _ regularFile: FileSource?, id: MessageID, in series: MessageID, _ parameters: FileSendParameters,
        _ call: Call<FileSendReply>
    ) throws {
        let recipients = try Recipients(parameters.recipients)
        let offer = try offer(parameters, id: id, regularFile: regularFile?.status)
        guard parameters.ttl == nil || parameters.isQueued else {
            throw PeerError.invalid("\"ttl\" is for a file with \"queue\"")
        }
        try checkTimeToLive(parameters.ttl)
        weak var observer = call.connection
        if !parameters.wantsProgress { observer = nil }
        var raw: RawConnection?
        let source: any ByteSource
        if let regularFile {
            source = regularFile
        } else if case .descriptor(let file) = try DataPath(call, needsConfirming: parameters.needsConfirming)
        {
            let confirmer = parameters.needsConfirming && offer.size == nil ? call : nil
            source = try pipe(file, size: offer.size, confirmedBy: confirmer)
        } else {
            guard let detached = call.detach() else { return }
            raw = detached
            detached.reply(.success(FileSendReply { $0.id = offer.id.description }))
            source = try pipe(detached.socket, unread: detached.unread, size: offer.size, confirmedBy: nil)
        }
        let file = OutgoingFile(
            offer, source: source, to: recipients, timeout: parameters.timeout ?? Limits.sendTimeout,
            by: sender)
        file.isQueued = parameters.isQueued
        file.series = series
        file.ttl = parameters.ttl
        file.isRetry = parameters.retryOf != nil
        file.onEvent = { event, transfer in
            if let type = event.type, observer?.isBacklogged == false {
                observer?.write(type, transfer.summary)
            }
        }
        let rawSource = raw == nil ? nil : source as? PipeSource
        rawSource?.onHangUp = { [weak file] in file?.cancel() }
        if raw == nil { call.atEnd(file.cancel) }
        // A connection that has turned into raw bytes has no call left to fail.
        let permit = call.user.permit(.file, on: parameters.topic.text) { [weak file] in file?.cancel() }
        let leftOut = mesh.addressing.leftOut(of: recipients, isQueued: parameters.isQueued)
        file.start { [raw] result in
            withExtendedLifetime(permit) {}
            rawSource?.onHangUp = nil
            let outcomes = result.map { $0.map { SendOutcome($0, topic: offer.topic) } }.mapError(\.explained)
            let answer = SendReply.answer(offer.id, outcomes, leftOut: leftOut).map { reply in
                FileSendReply {
                    $0.id = reply.id
                    $0.results = reply.results
                    $0.leftOut = reply.leftOut
                }
            }
            if let raw { raw.reply(answer) } else { call.finish(answer) }
        }
    }

    private func id(_ parameters: FileSendParameters, by user: LocalUser) throws(PeerError) -> MessageID {
        guard let text = parameters.retryOf else { return sender.nextID() }
        guard let id = MessageID(text), sender.canRetry(id),
            !user.isLimited || limitedSends.contains(where: { $0 == (id, user.id) })
        else {
            throw .invalid("\"retry_of\" is not the ID of a send that has ended since peerd started")
        }
        guard !parameters.isQueued else { throw .invalid("\"retry_of\" is for a file without \"queue\"") }
        return id
    }

    private func offer(_ parameters: FileSendParameters, id: MessageID, regularFile status: FileStatus?)
        throws -> FileOffer
    {
        var offer = FileOffer(
            id: id, name: try FileName(parameters.name), token: runtime.loop.randomNonce())
        offer.isFolder = parameters.isFolder
        offer.topic = parameters.topic
        offer.size = status?.size ?? parameters.size
        guard offer.size ?? 0 <= FileOffer.maxSize else {
            throw PeerError(.noSpace, "the file is larger than any disk")
        }
        offer.isSparse = parameters.isSparse
        offer.isExecutable = parameters.isExecutable ?? status?.isExecutable ?? false
        offer.modified = status?.modified
        if let seconds = parameters.modifiedSeconds {
            guard let whole = Int64(exactly: seconds.rounded(.down)) else {
                throw PeerError.invalid("\"mtime\" is out of range")
            }
            offer.modified = FileTime(seconds: whole, nanoseconds: parameters.modifiedNanoseconds)
        }
        if let size = offer.size {
            offer.token = Self.token(of: offer, size: size, version: parameters.version)
        }
        return offer
    }

    /// A recipient resumes the partial file that has this token, so it must be the same in every release.
    private static func token(of offer: FileOffer, size: Int64, version: String) -> Nonce {
        let traits: JSONObject = [
            "size": size, "folder": offer.isFolder, "version": version,
            "time": offer.modified.map { "\($0.seconds).\($0.nanoseconds)" },
        ]
        let digest = Checksum()
        digest.add((offer.name.bytes + traits.json.line)[...])
        return Nonce(digest.value.prefix(8).bigEndianValue)
    }

    private func pipe(
        _ descriptor: FileDescriptor, unread: [UInt8] = [], size: Int64?, confirmedBy call: AnyCall?
    ) throws -> PipeSource {
        guard
            let source = try? PipeSource(
                descriptor, unread: unread, size: size, needsConfirming: call != nil, runtime: runtime)
        else { throw PeerError.invalid("the descriptor must be a regular file, a pipe or a socket") }
        guard let call, let key = call.connection.map(ObjectIdentifier.init) else { return source }
        guard unconfirmed[key] == nil else {
            throw PeerError(.busy, "this connection has a file that awaits file.end already")
        }
        unconfirmed[key] = source
        call.atEnd { [self] in if unconfirmed[key] === source { unconfirmed[key] = nil } }
        return source
    }
}

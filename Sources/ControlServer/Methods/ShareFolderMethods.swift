import Blocks
import ControlProtocol
import Linux
import Mesh
import Model
import Runtime
import Shares

/// The methods by which a client publishes a folder, and copies a version into one. A connection does one of
/// those at a time, and the daemon touches the client's files only through their descriptors.
final class ShareFolderMethods: MethodGroup {
    private enum Work {
        case publishing(Publication)
        case reading(Reading)
    }

    private final class Session {
        let work: Work
        let permit: LocalUser.Permit
        var ticker: Timer?
        var closeHandler: Int?

        init(_ work: Work, permit: LocalUser.Permit) {
            self.work = work
            self.permit = permit
        }
    }

    /// Each may have a thread.
    private static let maxSessions = 256
    /// With so many files waiting for its thread, a connection's next call waits too.
    private static let maxWaitingFiles = 16
    private static let progressInterval = Duration.milliseconds(250)

    let context: MethodContext
    private let shares: ShareService
    /// By the number of their connections.
    private var sessions: [Int: Session] = [:]

    init(_ shares: ShareService, _ context: MethodContext) {
        self.shares = shares
        self.context = context
    }

    func register(with router: Router) {
        router.on(Methods.shareBegin, begin)
        router.on(Methods.shareAdd, add)
        router.on(Methods.sharePut) { [self] parameters, call in
            let publication = try publication(of: call)
            if publication.waitingCount >= Self.maxWaitingFiles { call.holdConnection() }
            publication.put(try file(of: call), at: parameters.index) { call.finish($0) { NoMembers() } }
        }
        router.on(Methods.shareCommit, commit)
        router.on(Methods.shareOpen, open)
        router.on(Methods.shareEntries) { [self] _, call in
            call.holdConnection()
            try reading(of: call).nextPage { result in
                call.finish(result) { items in ShareEntries { $0.entries = items.map(Self.describe) } }
            }
        }
        router.on(Methods.shareGet) { [self] parameters, call in
            let reading = try reading(of: call)
            if reading.waitingCount >= Self.maxWaitingFiles { call.holdConnection() }
            reading.write(parameters.index, to: try file(of: call)) { call.finish($0) { NoMembers() } }
        }
        router.on(Methods.shareConfirm) { [self] _, call in
            call.holdConnection()
            try reading(of: call).confirm { [self] failure in
                end(call.connection)
                if let failure { call.fail(failure) } else { call.reply() }
            }
        }
    }

    // MARK: Publishing

    private func begin(_ parameters: ShareBeginParameters, _ call: Call<NoMembers>) throws {
        let name = try Label(share: parameters.name)
        try start(.set, on: name, for: call) {
            .publishing(
                try shares.publish(name, checksAll: parameters.checksAll) { [self] failure in
                    guard let failure else { return call.reply() }
                    end(call.connection)
                    call.fail(failure)
                })
        }
    }

    private func add(_ parameters: ShareEntries, _ call: Call<WantedReply>) throws {
        let publication = try publication(of: call)
        guard parameters.entries.count <= ShareEntries.maxCount else {
            throw PeerError(.tooLarge, "give up to \(ShareEntries.maxCount) entries at a time")
        }
        let entries = try parameters.entries.map { try $0.entry() }
        call.holdConnection()
        publication.add(entries) { call.finish($0) { wanted in WantedReply { $0.wanted = wanted } } }
    }

    private func commit(_: NoMembers, _ call: Call<ShareReply>) throws {
        let publication = try publication(of: call)
        call.holdConnection()
        publication.commit { [self] result in
            end(call.connection)
            call.finish(result) { release, isNew in
                ShareReply {
                    $0.share = shares.summary(of: release, named: publication.name)
                    $0.isNew = isNew
                }
            }
        }
    }

    // MARK: Reading

    private func open(_ parameters: ShareOpenParameters, _ call: Call<ShareReply>) throws {
        let name = try Label(share: parameters.name)
        try call.user.require(.read, on: name.text)
        guard let query = parameters.from else {
            return try open(name, from: nil, timeout: parameters.timeout, call)
        }
        if let id = try? writer(named: query, otherwise: shares.machines) {
            return try open(name, from: id, timeout: parameters.timeout, call)
        }
        call.holdConnection()
        find(query, need: .record, timeout: Limits.unseenPeerWait, allowsOwnID: true, for: call) { [self] in
            try open(name, from: $0.id, timeout: parameters.timeout, call)
        }
    }

    private func open(_ name: Label, from publisher: PeerID?, timeout: Duration?, _ call: Call<ShareReply>)
        throws
    {
        try start(.read, on: name, for: call) {
            let reading = try shares.read(name, from: publisher) { [self] result in
                if result.failure != nil { end(call.connection) }
                call.finish(result) { release in
                    ShareReply { $0.share = shares.summary(of: release, named: name) }
                }
            }
            expire(call, ifStuck: reading, timeout: timeout)
            return .reading(reading)
        }
    }

    /// The timeout runs while the fetch gets no further. With none, a share that nobody knows of
    /// is given up on soon.
    private func expire(_ call: AnyCall, ifStuck reading: Reading, timeout: Duration?) {
        var last: (mark: Int64?, time: Instant) = (nil, runtime.now)
        var timer: Timer?
        timer = Timer(on: runtime.loop) { [self] in
            let progress = reading.progress
            if let progress, progress.mark == nil || progress.mark != last.mark {
                last = (progress.mark, runtime.now)
            }
            let limit = timeout ?? (reading.release == nil ? Limits.unseenPeerWait : Limits.sendTimeout)
            guard runtime.now - last.time >= limit else {
                return timer?.fire(after: Self.progressInterval) ?? ()
            }
            let failure =
                reading.release == nil
                ? PeerError.noShare(reading.name) : .stuckFetch(of: reading.name, progress)
            end(call.connection)
            call.fail(failure)
        }
        timer?.fire(after: Self.progressInterval)
        call.atEnd { timer.take()?.fire(at: nil) }
    }

    private static func describe(_ item: Checkout.Item) -> EntrySummary {
        var summary = EntrySummary(item.entry)
        if summary.size != nil { summary.digest = Base32.encode(item.digest) }
        return summary
    }

    // MARK: Sessions

    private func start(_ action: Rule.Action, on name: Label, for call: AnyCall, makeWork: () throws -> Work)
        throws
    {
        try call.user.require(action, on: name.text)
        guard let connection = call.connection else { return }
        end(connection)
        guard sessions.count < Self.maxSessions else {
            throw PeerError(
                .busy, "\(Self.maxSessions) folders are being published or mirrored already; try again")
        }
        let permit = call.user.permit(action, on: name.text) { [weak connection] in connection?.close() }
        let session = Session(try makeWork(), permit: permit)
        call.holdConnection()
        sessions[connection.number] = session
        session.closeHandler = connection.whenClosed { [weak self, number = connection.number] in
            self?.end(numbered: number)
        }
        var told: ShareProgress?
        session.ticker = Timer(on: runtime.loop) { [weak session, weak connection] in
            guard let session, let connection else { return }
            let progress = Self.progress(of: session.work)
            if progress.done != told?.done ?? 0, !connection.isBacklogged {
                connection.write(.shareProgress, progress)
            }
            told = progress
            session.ticker?.fire(after: Self.progressInterval)
        }
        session.ticker?.fire(after: Self.progressInterval)
    }

    private static func progress(of work: Work) -> ShareProgress {
        ShareProgress {
            switch work {
            case .publishing(let publication):
                ($0.name, $0.stage, $0.done) = (publication.name.text, .reading, publication.meter.bytes)
            case .reading(let reading):
                ($0.name, $0.stage, $0.done) = (reading.name.text, .writing, reading.meter.bytes)
                if let fetch = reading.progress {
                    ($0.stage, $0.done, $0.size) = (.fetching, fetch.doneBytes, fetch.totalBytes)
                }
            }
        }
    }

    private func end(_ connection: ControlConnection?) {
        guard let connection else { return }
        connection.forgetCloseHandler(sessions[connection.number]?.closeHandler)
        end(numbered: connection.number)
    }

    private func end(numbered number: Int) {
        switch sessions.removeValue(forKey: number)?.work {
        case .publishing(let publication): publication.cancel()
        case .reading(let reading): reading.close()
        case nil: break
        }
    }

    private func publication(of call: AnyCall) throws(PeerError) -> Publication {
        guard let number = call.connection?.number, case .publishing(let publication) = sessions[number]?.work
        else {
            throw PeerError(.notFound, "call share.begin on this connection first")
        }
        return publication
    }

    private func reading(of call: AnyCall) throws(PeerError) -> Reading {
        guard let number = call.connection?.number, case .reading(let reading) = sessions[number]?.work,
            reading.isOpen
        else {
            throw PeerError(.notFound, "call share.open on this connection first")
        }
        return reading
    }

    private func file(of call: AnyCall) throws(PeerError) -> FileDescriptor {
        guard let file = call.descriptor else {
            throw .invalid("pass the file's descriptor, with \"descriptor\": true")
        }
        return file
    }
}

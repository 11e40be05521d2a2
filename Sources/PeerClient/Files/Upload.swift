internal import ControlClient
internal import ControlProtocol
internal import Linux
internal import Model
internal import Synchronization

/// One path on its way to the daemon, over a connection of its own.
final class Upload: Sendable {
    private static let wording = SendRules.Wording(
        followLinks: "`links: .follow`", skipLinks: "`links: .skip`", name: "`name:`",
        specialFile: "send what it gives through a stream")

    let source: FileSource
    private let connection: AsyncConnection
    private let sending: Mutex<FileSending>

    init(of path: String, name: String?, links: PeerLinkHandling, over connection: AsyncConnection)
        async throws(PeerError)
    {
        // To `FileSource`, a dash is standard input.
        let path = try FilePath(checking: path == "-" ? "./-" : path, failingWith: .unsendable)
        let rules = SendRules(
            followsLinks: links.contains(.follow), skipsLinks: links.contains(.skip), wording: Self.wording)
        // Listing a large folder takes seconds, which a thread of the tasks' pool cannot spare.
        source = try await onOwnThread {
            do {
                return try FileSource(path, name: name.map { try FileName(Array($0.utf8)) }, rules: rules)
            } catch let error as SystemError {
                throw PeerError(code: .unsendable, message: error.description)
            }
        }
        self.connection = connection
        sending = Mutex(
            FileSending(isFolder: source.isFolder, hasSize: source.size != nil, sharesConnection: false))
    }

    func run(_ parameters: FileSendParameters, retryOf id: String? = nil) async throws(PeerError) -> SendReply
    {
        switch handle(.replied(try await send(source.call(with: parameters, retryOf: id)))) {
        case .retry(let id): return try await run(parameters, retryOf: id)
        case .succeed(let result): return try translating { try result.decoded() }
        case .fail(let error, let details): throw PeerError(CallFailure(error, details: details))
        default: preconditionFailure("a reply ends an attempt")
        }
    }

    private func handle(_ event: FileSending.Event) -> FileSending.Action? {
        sending.withLock { $0.handle(event) }
    }

    private func send(_ call: Call) async throws(PeerError) -> Result<JSONObject, CallFailure> {
        let (descriptor, pump) = try translating { try source.start() }
        return await connection.outcome(of: call, passing: descriptor) { [self] in
            guard let pump, let event = await feed(pump) else { return }
            switch handle(event) {
            case .confirmEnd: _ = try? await connection.call(Call(Methods.fileEnd))
            case .closeConnection(let cause): await connection.close(because: CallFailure(cause))
            default: break
            }
        }
    }

    /// Nil if the daemon has stopped reading, or has replied.
    private func feed(_ pump: SourcePump) async -> FileSending.Event? {
        do {
            var state = SourcePump.State.running
            while state == .running {
                try await Poller.wait(for: pump.interest)
                state = try pump.advance()
            }
            return state == .complete ? .sourceEnded : nil
        } catch let problem as Model.PeerError {
            return .sourceFailed(problem)
        } catch {
            return Task.isCancelled ? nil : .sourceFailed(.init(.systemError, "\(error)"))
        }
    }
}

internal import ControlClient
internal import ControlProtocol
internal import Linux
internal import Model

/// One path on its way to the daemon, over a connection of its own.
struct Upload {
    private static let wording = SendRules.Wording(
        followLinks: "`links: .follow`", skipLinks: "`links: .skip`", name: "`name:`",
        specialFile: "send what it gives through a stream")

    let source: FileSource
    private let connection: AsyncConnection

    init(of path: String, name: String?, links: PeerLinkHandling, over connection: AsyncConnection)
        async throws(PeerError)
    {
        guard !path.isEmpty, !path.utf8.contains(0) else {
            throw PeerError(code: .unsendable, message: "\(path.quoted) is not a path")
        }
        // To `FileSource`, a dash is standard input.
        let path = FilePath(Array((path == "-" ? "./-" : path).utf8))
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
    }

    func run(_ params: JSONObject) async throws(PeerError) -> JSONObject {
        var (attempt, retryOf) = (1, JSON?.none)
        while true {
            switch try await send(params.appending(source.params).appending(["retry_of": retryOf])) {
            case .success(let result): return result
            case .failure(let failure):
                guard source.deservesRetry(after: failure, attempt: attempt) else { throw PeerError(failure) }
                (attempt, retryOf) = (attempt + 1, failure.details["id"])
            }
        }
    }

    private func send(_ params: JSONObject) async throws(PeerError) -> Result<JSONObject, CallFailure> {
        let (descriptor, pump) = try translating { try source.start() }
        return await connection.outcome(of: "file.send", params, passing: descriptor) {
            if let pump { await feed(pump) }
        }
    }

    private func feed(_ pump: SourcePump) async {
        do {
            var state = SourcePump.State.running
            while state == .running {
                try await Poller.wait(for: pump.interest)
                state = try pump.advance()
            }
            guard state == .complete, source.size == nil else { return }
            // The reply to `file.send` tells the outcome.
            _ = try? await connection.call("file.end")
        } catch let problem as Model.PeerError {
            // It says more than the daemon can, which sees only that the bytes stop.
            await connection.close(because: CallFailure(problem))
        } catch {
            if !Task.isCancelled {
                await connection.close(because: CallFailure(.init(.systemError, "\(error)")))
            }
        }
    }
}

import ControlClient
import ControlProtocol
import Linux
import Model

/// Runs `mirror`: updates the folder, once or whenever the share changes, and runs the user's
/// command after each change.
struct MirrorRunner {
    /// How soon `follow` tries again after a failure.
    private static let failureInterval = Duration.seconds(10)

    private let context: Context
    private let share: String
    private let publisher: String?
    private let path: FilePath
    private let command: UserCommand?
    private let mirror: FolderMirror

    init(
        of share: String, from publisher: String?, into path: FilePath, command: UserCommand?,
        in context: Context
    ) throws {
        self.context = context
        self.share = share
        self.publisher = publisher
        self.path = path
        self.command = command
        mirror = try FolderMirror(path)
        defer { showNotes() }
        try mirror.prepare()
    }

    func runOnce() throws { try update(timeout: context.timeout, tellsUnchanged: true) }

    func follow() throws {
        let deadline = context.deadlineFromNow()
        var nextLook: Instant?
        var lastTrouble: String?
        let daemon = try LastingClient(context) { client in
            try client.subscribe(to: [.shareChanged])
            nextLook = .zero
        }
        while !deadline.hasPassed {
            // All the news that waits is read first, so that one look answers it all.
            let activity = try daemon.next(until: .earliest(deadline, daemon.client == nil ? nil : nextLook))
            if case .event(let event) = activity,
                try event.type == .gap || event.fields.decoded(as: ShareNameParameters.self).name == share
            {
                nextLook = .zero
            }
            guard case .timedOut = activity, daemon.client != nil, nextLook.hasPassed else { continue }
            do {
                try update(
                    timeout: deadline.map { min($0 - SystemClock.now, Limits.unseenPeerWait) },
                    tellsUnchanged: false)
                nextLook = nil
                lastTrouble = nil
            } catch {
                let failure = CallFailure(describing: error).error
                guard ![.notAllowed, .invalidParams, .methodNotFound].contains(failure.name) else {
                    throw error
                }
                if failure.message != lastTrouble, ![.noDaemon, .stopping].contains(failure.name) {
                    context.console.note("\(failure.message); still following")
                }
                lastTrouble = failure.message
                // A fetch goes on only while it is asked for, and a share that is not there
                // yet will be announced.
                nextLook =
                    failure.name == .notFound
                    ? nil : SystemClock.now + (failure.name == .timeout ? .zero : Self.failureInterval)
            }
        }
        throw context.timedOut()
    }

    private func update(timeout: Duration?, tellsUnchanged: Bool) throws {
        let outcome: FolderMirror.Outcome
        // The daemon fetches again what it has found damaged in its store.
        do { outcome = try attempt(timeout: timeout) } catch let failure as CallFailure
            where failure.error.name == .checksumMismatch
        {
            outcome = try attempt(timeout: timeout)
        }
        let version = try outcome.share.value.share
        if outcome.hasChanged || tellsUnchanged {
            let fields = outcome.share.fields.appending(["changed": outcome.hasChanged] as JSONObject)
            let line = "\(path) \(outcome.hasChanged ? "is now" : "is already") \(version.sentence)"
            try ignoringReaderGone { try context.show(fields) { [line] } }
        }
        guard outcome.hasChanged else { return }
        if let command {
            let variables = [
                "PEERD_SHARE": share, "PEERD_VERSION": String(version.version),
                "PEERD_FROM": version.from.description, "PEERD_NAME": version.peerName,
            ]
            let ending = try command.start(
                variables: variables, file: path.bytes, input: .holding([]), output: nil, leadsGroup: false
            ).wait()
            guard ending.status == 0 else {
                throw PeerError(.commandFailed, "\(command.name) \(ending), and will be run again")
            }
        }
        try mirror.acknowledge()
    }

    private func showNotes() { while let note = mirror.notes.popLast() { context.console.note(note) } }

    private func attempt(timeout: Duration?) throws -> FolderMirror.Outcome {
        defer { showNotes() }
        let daemon = ShareConversation(try context.connect())
        return try ShareBar(on: daemon).showing {
            try mirror.update(to: share, from: publisher, timeout: timeout, on: daemon)
        }
    }
}

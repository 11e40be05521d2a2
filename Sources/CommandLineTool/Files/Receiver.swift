import ControlClient
import ControlProtocol
import Linux
import Model

/// Runs `receive`: moves each file that the daemon lists, oldest first.
final class Receiver {
    /// How soon a file that another command holds is looked at again, in case that one fails.
    private static let heldInterval = Duration.seconds(1)
    /// How soon `follow` tries again after a failure.
    private static let failureInterval = Duration.seconds(10)
    private static let events: [EventType] = [.transferOffered, .transferFinished, .gap]

    private let context: Context
    private let filters: FileListParameters
    private let destination: Destination
    private let firstClient: Client
    private var moved = 0
    /// The files that could not be moved, each with what was said of it and when to try it again.
    private var failures: [FilePath: (message: String, retryAt: Instant)] = [:]
    private var isFollowing = false
    /// When to look again, even with no news.
    private var nextLook: Instant?

    init(into path: FilePath, filters: FileListParameters, overwrites: Bool, in context: Context) throws {
        self.context = context
        self.filters = filters
        firstClient = try context.connect()
        destination = try Destination(path, overwrites: overwrites, in: context)
    }

    /// With `isWaiting`, it does not return until it has moved something.
    func run(isWaiting: Bool) throws {
        let deadline = context.deadlineFromNow()
        if isWaiting { try firstClient.subscribe(to: Self.events) }
        let source = try ReceiveSource(firstClient)
        try sweep(for: source)
        while true {
            try takeAll(from: source)
            guard failures.isEmpty else { throw AlreadyReported(status: .failed) }
            guard isWaiting, moved == 0 else { break }
            if deadline.hasPassed {
                throw PeerError(.timeout, "no file arrived in \(context.replyTimeout.spoken)")
            }
            try show(firstClient.next(until: .earliest(deadline, nextLook)))
        }
        if moved == 0, context.console.isTerminal { context.console.note("no files have arrived") }
        if !isWaiting, !context.wantsJSON { try mentionOffers() }
    }

    /// Goes on past files that fail, disks that fail and restarts of the daemon.
    func follow() throws {
        isFollowing = true
        let deadline = context.deadlineFromNow()
        var source: ReceiveSource?
        var needsSweep = true
        var lastTrouble: PeerError?
        let daemon = try LastingClient(context) { [self] client in
            try client.subscribe(to: Self.events)
            source = try ReceiveSource(client)
            needsSweep = true
            nextLook = .zero
        } onLoss: {
            source = nil
        }
        while !deadline.hasPassed {
            // All the news that waits is read first, so that one look answers it all.
            let activity = try daemon.next(until: .earliest(deadline, source == nil ? nil : nextLook))
            try show(activity)
            if case .event = activity { nextLook = .zero }
            guard case .timedOut = activity, let source else { continue }
            do {
                if needsSweep { try sweep(for: source) }
                needsSweep = false
                try takeAll(from: source)
                lastTrouble = nil
            } catch let failure as CallFailure where [.storageFailed, .noSpace].contains(failure.error.name) {
                if lastTrouble != failure.error {
                    context.console.note("\(failure.error.message); trying again")
                }
                lastTrouble = failure.error
                nextLook = SystemClock.now + Self.failureInterval
            } catch let failure as CallFailure {
                try daemon.survive(failure)
            }
        }
        throw context.timedOut(adding: ", with \(moved.counting("file")) moved")
    }

    /// Litter is no reason to leave files unmoved.
    private func sweep(for source: ReceiveSource) throws {
        do { try destination.sweep(for: source) } catch let error as SystemError {
            context.console.note("cannot clear up after an earlier receive: \(error)")
        }
    }

    private func takeAll(from source: ReceiveSource) throws {
        while true {
            nextLook = nil
            let before = moved
            let (files, areAll) =
                try destination.overwrites
                ? source.listWithoutGaps(matching: filters) : source.list(matching: filters)
            try take(files, from: source)
            guard !areAll, moved > before else { return }
        }
    }

    private func take(_ files: [ListedFile], from source: ReceiveSource) throws {
        if isFollowing {
            failures = failures.filter { [paths = Set(files.map(\.path))] in paths.contains($0.key) }
        }
        // With --overwrite, an older file must never land on a newer one of the same name.
        var held: Set<FileName> = []
        var failed: [FileName: [ListedFile]] = [:]
        for file in files where !(destination.overwrites && held.contains(file.sentName)) {
            switch try attempt(file, from: source) {
            case .moved(let name):
                moved += 1
                guard destination.overwrites, name == file.sentName else { continue }
                for older in failed.removeValue(forKey: file.sentName) ?? []
                where older.isFolder == file.isFolder {
                    try source.remove(older)
                    context.console.note("dropped \(older.path.quoted), since a later one has replaced it")
                }
            case .heldByAnother:
                held.insert(file.sentName)
                nextLook = .earliest(nextLook, SystemClock.now + Self.heldInterval)
            case .gone: break
            case nil:
                failed[file.sentName, default: []].append(file)
                nextLook = .earliest(nextLook, failures[file.path]?.retryAt)
            }
        }
    }

    /// Nil if it fails, or has failed too lately to be tried again.
    private func attempt(_ file: ListedFile, from source: ReceiveSource) throws -> Destination.Outcome? {
        if let failure = failures[file.path], !isFollowing || SystemClock.now < failure.retryAt { return nil }
        do {
            let outcome = try destination.take(file, from: source)
            failures[file.path] = nil
            return outcome
        } catch  where error is SystemError || error is Copier.Obstacle {
            let problem = PeerError(.systemError, "\(file.path.quoted) stays where it is: \(error)")
            if failures[file.path]?.message != problem.message {
                if context.wantsJSON { try context.console.print(json: ["error": CallFailure(problem)]) }
                context.console.note(problem.message)
            }
            failures[file.path] = (problem.message, SystemClock.now + Self.failureInterval)
            return nil
        }
    }

    /// Tells of offers, and of files that failed to arrive.
    private func show(_ activity: Client.Activity) throws {
        guard case .event(let event) = activity, case .transfer(let transfer) = try event.content,
            transfer.isIncoming, transfer.state != .finished
        else { return }
        try context.console.note(event: event)
    }

    private func mentionOffers() throws {
        let offers = try firstClient.call(Methods.pendingList).value.pending.count { $0.file != nil }
        guard offers > 0 else { return }
        context.console.note(
            "\(offers.counting("file")) from guests must be accepted first; see `peerctl pending`")
    }
}

import ControlClient
import ControlProtocol
import Linux
import Model

/// Runs `accept ID DIR`: accepts an offer, waits for the file and moves it.
struct AcceptedFile {
    let id: String
    let client: Client
    let context: Context

    func move(into path: FilePath) throws {
        guard let offer = try client.call(Methods.pendingList).value.pending.first(where: { $0.id == id })
        else {
            throw PeerError(.notFound, "nothing waits as \(id.quoted); see `peerctl pending`")
        }
        guard let item = offer.file else {
            throw context.invocation.command.misuse("\(offer.title) is not a file, so it takes no DIR")
        }
        let destination = try Destination(path, overwrites: false, in: context)
        try client.subscribe(to: [
            .transferOffered, .transferStarted, .transferProgress, .transferFinished, .gap,
        ])
        try client.call(Methods.pendingAccept) { $0.id = id }
        let transfer = try awaitEnd(
            ProgressLine(title: item.shownName, bytesEach: item.size.map(Double.init)))
        if let error = transfer.error { throw error }
        guard let file = transfer.path else { throw CallFailure.unreadable("it names no file") }
        let source = try ReceiveSource(client)
        guard let listed = try source.list().files.first(where: { $0.path.bytes == file }),
            case .moved = try destination.take(listed, from: source)
        else {
            throw PeerError(.notFound, "\(item.title) has arrived, but another command took it first")
        }
    }

    private func awaitEnd(_ progress: ProgressLine) throws -> TransferSummary {
        let deadline = context.deadlineFromNow()
        defer { progress.erase() }
        while true {
            if deadline.hasPassed {
                throw context.timedOut(adding: "; the transfer goes on, for `peerctl receive`")
            }
            if case .event(let event) = try client.next(until: .earliest(deadline, progress.nextDrawing)),
                let transfer = try transfer(after: event)
            {
                if transfer.state == .finished || transfer.state == .failed { return transfer }
                progress.follow(transfer)
            }
            progress.drawIfDue()
        }
    }

    /// Nil if the event is about another.
    private func transfer(after event: DaemonEvent) throws -> TransferSummary? {
        func isOurs(_ transfer: TransferSummary) -> Bool { transfer.id == id && transfer.isIncoming }
        if case .transfer(let transfer) = try event.content { return isOurs(transfer) ? transfer : nil }
        guard let ours = try client.call(Methods.transferList).value.transfers.first(where: isOurs) else {
            throw PeerError(.notFound, "the transfer's end was missed; try `peerctl receive`")
        }
        return ours
    }
}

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
        let list = try client.call("pending.list", patience: context.patience)
        let offer = try list.member("pending", as: [JSONObject].self).map(PendingItem.init).first {
            $0.id == id
        }
        guard let offer else {
            throw PeerError(.notFound, "nothing waits as \(id.quoted); see `peerctl pending`")
        }
        guard let item = offer.file else {
            throw context.invocation.command.misuse("\(offer.title) is not a file, so it takes no DIR")
        }
        let destination = try Destination(path, overwrites: false, in: context)
        _ = try client.call("event.subscribe", ["types": ["transfer.*", "gap"]], patience: context.patience)
        _ = try client.call("pending.accept", ["id": id], patience: context.patience)
        let transfer = try awaitEnd(
            ProgressLine(title: item.shownName, bytesEach: item.size.map(Double.init)))
        if let error = transfer.error { throw error }
        guard let file = transfer.file else { throw CallFailure.unreadable("it names no file") }
        let source = try ReceiveSource(client, in: context)
        guard let listed = try source.list(matching: [:]).files.first(where: { $0.path.bytes == file }),
            case .moved = try destination.take(listed, from: source)
        else {
            throw PeerError(.notFound, "\(item.title) has arrived, but another command took it first")
        }
    }

    private func awaitEnd(_ progress: ProgressLine) throws -> Transfer {
        let deadline = context.deadlineFromNow()
        defer { progress.erase() }
        while true {
            if let deadline, SystemClock.now >= deadline {
                throw context.timedOut(adding: "; the transfer goes on, for `peerctl receive`")
            }
            if case .event(let event) = try client.next(until: .earliest(deadline, progress.nextDrawing)),
                let transfer = try transfer(after: event)
            {
                if transfer.state == "finished" || transfer.state == "failed" { return transfer }
                progress.follow(transfer)
            }
            progress.drawIfDue()
        }
    }

    /// Nil if the event is about another.
    private func transfer(after event: JSONObject) throws -> Transfer? {
        let isGap = event["type"] == .string("gap")
        let candidates: [JSONObject] =
            try isGap ? client.call("transfer.list", patience: context.patience).member("transfers") : [event]
        let ours = try candidates.map(Transfer.init).first { $0.id == id && $0.isIncoming }
        guard ours != nil || !isGap else {
            throw PeerError(.notFound, "the transfer's end was missed; try `peerctl receive`")
        }
        return ours
    }
}

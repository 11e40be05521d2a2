import CLinux
import ControlProtocol
import Linux
import Model

/// What users send in a world. Every outcome goes into the ledger.
final class Traffic {
    /// A series ends within this.
    static let seriesTime = Duration.seconds(8)

    private let world: World
    private var scheduler: Scheduler { world.scheduler }
    private var ledger: Ledger { world.ledger }
    /// The incarnation of each machine that has a write under way.
    private var busyWriters: [Int: Int] = [:]

    init(world: World) { self.world = world }

    func act() {
        let sender = scheduler.pick(world.machines)
        let others = world.members.filter { $0 !== sender }
        let isToSelf = sender !== world.stranger && scheduler.chance(0.1)
        let recipient = isToSelf ? sender : scheduler.pick(others)
        if isToSelf { Tally.count(.sentToSelf) }
        switch scheduler.number(-1...9) {
        case -1: publish(from: scheduler.pick(world.members))
        case 0...2: sendMessages(from: sender, to: scheduler.chance(0.3) ? others : [recipient])
        case 3: queueMessage(from: sender, to: scheduler.chance(0.3) ? others : [recipient])
        case 4...7: sendFile(from: sender, to: recipient)
        case 8: ask(recipient, from: sender)
        default: stream(from: sender, to: recipient)
        }
    }

    /// A writer makes one call at a time, so that its writes have an order.
    func writeValue() {
        let writer = scheduler.pick(world.machines)
        guard busyWriters[writer.index] != writer.incarnation, let client = writer.connect() else { return }
        let key = scheduler.pick(["config", "status", "job/1", "job/2"])
        let write = world.values.add(key, by: writer, isUnset: scheduler.chance(0.35))
        busyWriters[writer.index] = writer.incarnation
        Tally.count(.valueWrites)
        let finish = { [self] (failure: CallFailure?) in
            busyWriters[writer.index] = nil
            write.outcome = failure.map { $0.error.name == .storageFailed ? .unknown : .refused } ?? .done
        }
        guard let body = write.body else {
            return client.call(Methods.valueUnset, { $0.key = key }, completion: { finish($0.failure) })
        }
        client.call(Methods.valueSet) {
            $0.key = key
            $0.body = body
        } completion: {
            finish($0.failure)
        }
    }

    /// Whoever is not among the results must never get it.
    private func publish(from sender: Machine) {
        guard let client = sender.connect() else { return }
        let delivery = scheduler.pick([Delivery.stored, .live])
        let parcel = ledger.add(
            delivery == .stored ? .storedMessage : .liveMessage, bytes: 16, from: sender, to: world.members,
            timeout: timeout())
        parcel.series = parcel.number
        client.call(Methods.messageSend, timeout: parcel.timeout) {
            $0.isPublished = true
            $0.body = parcel.content
            $0.delivery = delivery
            $0.timeout = parcel.timeout
        } completion: { [self] result in
            let reply = try? SendReply(fields: result.failure?.details ?? result.get().fields)
            for member in world.members {
                let status = reply?.results.first { $0.peer == member.id }?.status ?? .notSent
                parcel.statuses[member.index] = status
                if status == .delivered { Tally.count(.published) }
            }
        }
    }

    func queueMessage(from sender: Machine, to recipients: [Machine]) {
        guard let client = sender.connect() else { return }
        let parcel = ledger.add(.queuedMessage, bytes: 40, from: sender, to: recipients, timeout: timeout())
        if scheduler.chance(0.15) { parcel.ttl = scheduler.seconds(0.5...20) }
        send(parcel, on: client, delivery: .stored) { [self] id in
            sometimes(on: sender) { client in
                let earlier = parcel.beginCancelling()
                client.call(Methods.outboxCancel, { $0.id = id }) { result in
                    if result.failure?.error.name == .notFound { parcel.mayBeDropped = earlier }
                    if (try? result.get())?.mayHaveArrived == false { parcel.noteCancelled() }
                }
            }
        }
    }

    /// Sends messages one after another on one connection, as a robot sends commands. Their times to live
    /// differ, so that one is withdrawn from among others.
    func sendSeries(from sender: Machine, to recipient: Machine) {
        guard let client = sender.connect(isKept: true) else { return }
        let delivery = scheduler.pick([Delivery.stored, .live])
        let count = scheduler.number(2...20)
        let interval = scheduler.pick([Duration.milliseconds(5), .milliseconds(50), Self.seriesTime / count])
        let series = ledger.parcels.count
        let incarnation = sender.incarnation
        func sendOne(_ remaining: Int) {
            guard sender.isUp, sender.incarnation == incarnation else { return }
            let parcel = ledger.add(
                delivery == .stored ? .storedMessage : .liveMessage,
                bytes: scheduler.pick([16, 16, 16, 2500, 20_000]),
                from: sender, to: [recipient], timeout: timeout())
            parcel.series = series
            if !world.isMild, scheduler.chance(0.2) { parcel.ttl = scheduler.seconds(0.1...2) }
            send(parcel, on: client, delivery: delivery)
            if remaining > 1 { world.users.post(after: interval) { sendOne(remaining - 1) } }
        }
        sendOne(count)
    }

    private func timeout() -> Duration { world.isMild ? .seconds(120) : scheduler.seconds(3...40) }

    /// The stranger knows members only by their IDs, since it has the name of one.
    private func query(for recipient: Machine, by sender: Machine) -> String {
        sender === world.stranger || sender === recipient ? recipient.id.description : recipient.name
    }

    /// Now and then a user thinks better of what was sent.
    private func sometimes(on sender: Machine, cancel: @escaping (Client) -> Void) {
        guard !world.isMild, scheduler.chance(0.15) else { return }
        world.users.post(after: scheduler.seconds(0.0005...10)) { sender.connect().map(cancel) }
    }

    private func sendMessages(from sender: Machine, to recipients: [Machine]) {
        guard let client = sender.connect() else { return }
        let delivery = scheduler.pick([Delivery.stored, .stored, .live, .unreliable])
        let kind: Parcel.Kind =
            delivery == .stored ? .storedMessage : delivery == .live ? .liveMessage : .unreliableMessage
        let timeout = timeout()
        let series = ledger.parcels.count
        for _ in 0..<scheduler.pick([1, 1, 3, 12]) {
            let parcel = ledger.add(
                kind, bytes: scheduler.pick([16, 16, 300, 6000]), from: sender, to: recipients,
                timeout: timeout)
            parcel.series = series
            send(parcel, on: client, delivery: delivery)
        }
    }

    private func send(
        _ parcel: Parcel, on client: Client, delivery: Delivery,
        then next: @escaping (String) -> Void = { _ in }
    ) {
        client.call(Methods.messageSend, timeout: parcel.timeout) {
            $0.recipients.to = parcel.recipients.map { query(for: $0, by: parcel.sender) }
            $0.body = parcel.content
            $0.topic = Topic(unchecked: scheduler.pick(["a", "b"]))
            $0.delivery = delivery
            $0.isQueued = parcel.kind == .queuedMessage
            $0.ttl = parcel.ttl
            $0.timeout = parcel.timeout
        } completion: { [self] result in
            if let id = note(result.map(\.fields), of: parcel) { next(id) }
        }
    }

    /// Returns the ID that the reply gives.
    private func note(_ result: Result<JSONObject, CallFailure>, of parcel: Parcel) -> String? {
        let reply = try? SendReply(fields: result.failure?.details ?? result.get())
        for (place, recipient) in parcel.recipients.enumerated() {
            let outcome = reply?.results[place]
            if let peer = outcome?.peer, peer != recipient.id {
                Verdict.broke(.peerIsItsKey, "\(parcel) went to \(peer)")
            }
            note(outcome?.status ?? .notSent, of: parcel, for: recipient)
        }
        return reply?.id
    }

    private func note(_ status: SendStatus, of parcel: Parcel, for recipient: Machine) {
        parcel.statuses[recipient.index] = status
        Tally.count(status == .notSent ? .notSent : status == .unknown ? .unknown : .successes)
        if parcel.ttl != nil, status == .notSent || status == .unknown { Tally.count(.expiries) }
        guard parcel.sender !== world.stranger, !parcel.wasCancelledByUser else { return }
        let isSuccess = status != .notSent && status != .unknown
        if world.isMild, !isSuccess {
            Verdict.broke(.sessionOutlivesLinks, "\(parcel) is \(status), though only links failed")
        }
        let isBystander = { (machine: Machine) in !self.world.victims.contains { $0 === machine } }
        guard (parcel.recipients + [parcel.sender]).allSatisfy(isBystander) else { return }
        Tally.count(.bystanderCalls)
        if !isSuccess || scheduler.now - parcel.time > .seconds(1) {
            Verdict.broke(
                .nobodyStalls,
                "\(parcel) is \(status) after \(scheduler.now - parcel.time), though neither end had a fault")
        }
    }

    private func sendFile(from sender: Machine, to recipient: Machine) {
        guard sender.isUp else { return }
        let kind: Parcel.Kind = scheduler.chance(0.4) ? .queuedFile : .file
        let parcel = ledger.add(
            kind, bytes: scheduler.pick([16, 9000, 9000, 400_000]), from: sender, to: [recipient],
            timeout: timeout())
        sendFile(parcel, retrying: nil)
        sometimes(on: sender) { client in
            client.call(Methods.transferList) { _ in
            } completion: { result in
                let transfers = (try? result.get().transfers) ?? []
                guard let transfer = transfers.last(where: { $0.name == Array(parcel.tag.utf8) }) else {
                    return
                }
                _ = parcel.beginCancelling()
                client.call(Methods.transferCancel, { $0.id = transfer.id }) {
                    if $0.failure == nil { parcel.noteCancelled() }
                }
            }
        }
    }

    private func sendFile(_ parcel: Parcel, retrying earlier: String?) {
        let file = FileDescriptor(owning: memfd_create("source", 0))
        Verdict.require { try file.writeAll(parcel.content) }
        let recipient = parcel.recipients[0]
        parcel.sender.connect()?.call(Methods.fileSend, passing: file, timeout: parcel.timeout) {
            $0.recipients.to = [query(for: recipient, by: parcel.sender)]
            $0.name = Array(parcel.tag.utf8)
            $0.hasDescriptor = true
            $0.modifiedSeconds = 0
            $0.isQueued = parcel.kind == .queuedFile
            $0.retryOf = earlier
            $0.timeout = parcel.timeout
        } completion: { [self] result in
            // A retry that is turned down says nothing of the first try.
            if earlier != nil, result.failure?.details.members.isEmpty == true { return }
            let id = note(result.map(\.fields), of: parcel)
            guard earlier == nil, parcel.kind == .file, parcel.statuses[recipient.index] == .unknown,
                !parcel.wasCancelledByUser
            else { return }
            Tally.count(.fileRetries)
            sendFile(parcel, retrying: id)
        }
    }

    private func ask(_ recipient: Machine, from sender: Machine) {
        guard let client = sender.connect() else { return }
        let parcel = ledger.add(
            .request, bytes: scheduler.pick([16, 6000]), from: sender, to: [recipient], timeout: timeout())
        client.call(Methods.requestSend, timeout: parcel.timeout) {
            $0.recipients.to = [query(for: recipient, by: sender)]
            $0.topic = Topic(unchecked: Residents.topic)
            $0.body = parcel.content
            $0.timeout = parcel.timeout
        } completion: { [self] result in
            let answer = try? result.get().results[0].body
            if let answer, answer != parcel.content + recipient.id.bytes {
                Verdict.broke(.successIsTrue, "\(parcel) has a wrong answer")
            }
            note(answer == nil ? .unknown : .delivered, of: parcel, for: recipient)
        }
    }

    private func stream(from sender: Machine, to recipient: Machine) {
        guard let client = sender.connect() else { return }
        let parcel = ledger.add(
            .stream, bytes: scheduler.pick([16, 100_000]), from: sender, to: [recipient], timeout: timeout())
        let (ours, theirs) = Client.socketPair()
        Verdict.require { try ours.writeAll(parcel.content) }
        ours.shutDownWriting()
        client.call(Methods.streamOpen, passing: theirs, timeout: parcel.timeout) {
            $0.peer = query(for: recipient, by: sender)
            $0.name = Verdict.require { try Label(Residents.topic) }
            $0.endpoint.hasDescriptor = true
            $0.timeout = parcel.timeout
        } completion: { [self] result in
            guard let stream = try? result.get() else { return note(.notSent, of: parcel, for: recipient) }
            // A stream has no timeout, and may wait out any fault.
            client.call(Methods.streamWait, timeout: .seconds(600), { $0.id = stream.id }) { [self] result in
                withExtendedLifetime(ours) {
                    note(result.failure == nil ? .delivered : .unknown, of: parcel, for: recipient)
                }
            }
        }
    }
}

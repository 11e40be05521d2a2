import Disk
import Linux
import Mesh
import Model
import Runtime
import Session
import Store

/// Takes peers' files: at once where `Policy` allows them, and otherwise as offers to our user.
final class Downloads {
    /// Each holds up to six descriptors and at least 64 KiB. Past this, a peer that has its few waits for one
    /// to end. No peer ever waits for another's, which may be quiet for as long as they like.
    private static let maxRunning = 256
    private static let assuredPerPeer = 4
    private static let maxOffers = 64
    private static let offerLifetime = Duration.seconds(300)
    private static let sweepInterval = Duration.seconds(86400)
    private static let partialLifetimeSeconds: Int64 = 7 * 86400

    private let received: ReceivedFiles
    private let arrivals: Arrivals
    private let runtime: Runtime
    private let roster: Roster
    private let list: TransferList
    private let workers: ReceiveWorkers
    private var waiting: [(transfer: Transfer, channel: Channel)] = []
    private var running: [Download] = []
    private var memories: [PeerID: DownloadMemory] = [:]
    /// The numbers of transfers accepted only because the sender is trusted. They stop if trust is withdrawn.
    private var autoAccepted: Set<Int> = []
    private lazy var sweeper = Timer(on: runtime.loop) { [weak self] in self?.sweep() }

    init(
        received: ReceivedFiles, arrivals: Arrivals, runtime: Runtime, roster: Roster, list: TransferList,
        workers: ReceiveWorkers
    ) {
        self.received = received
        self.arrivals = arrivals
        self.runtime = runtime
        self.roster = roster
        self.list = list
        self.workers = workers
        arrivals.onLateArrival = { [weak self] in self?.report(late: $0) }
        // A daemon that has never had a file starts no worker for the disk.
        if runtime.settings.receiveDirectory != nil || !Files.isMissing(received.directory.path) { sweep() }
    }

    func accept(_ channel: Channel, from peer: Peer) {
        guard let offer = try? FileOffer(header: channel.header) else { return channel.abort(.protocolError) }
        let decision = peer.attempt(.sendFile, on: offer.topic.text)
        if let refusal = decision.refusal { return channel.abort(Self.reason(refusal, for: peer)) }
        guard list.active(from: peer).count < peer.quota.transfers, peer.readyAt <= runtime.now,
            decision == .allowed || list.offers.count < Self.maxOffers
        else { return channel.abort(.busy) }
        let transfer = list.add(receiving: offer, from: peer)
        transfer.onStop = { [weak self, weak transfer] reason in
            channel.abort(reason)
            if let transfer { self?.end(transfer, failure: .stopped(reason)) }
        }
        channel.onChange = { [weak self, weak channel, weak transfer] in
            if let transfer, let reason = channel?.failure { self?.end(transfer, failure: .theirs(reason)) }
        }
        guard decision == .allowed else { return ask(about: transfer, on: channel) }
        autoAccepted.insert(transfer.number)
        enqueue(transfer, channel)
    }

    /// Trusting a peer accepts its offers, and ceasing to stops what was accepted on trust. What the rules no
    /// longer allow stops, whoever accepted it.
    func review(_ peer: Peer) {
        for transfer in list.active(from: peer) {
            switch peer.attempt(.sendFile, on: transfer.offer.topic.text) {
            case .allowed where transfer.onAccept != nil:
                autoAccepted.insert(transfer.number)
                transfer.accept()
            case .allowed: break
            case .refused(.notAllowed): transfer.stop(Self.reason(.notAllowed, for: peer))
            case .ask, .refused: if autoAccepted.contains(transfer.number) { transfer.stop(.notTrusted) }
            }
        }
    }

    /// An older peerd would keep a file that is `not_allowed` at the head of its queue.
    private static func reason(_ refusal: PeerError.Name, for peer: Peer) -> PeerError.Name {
        refusal == .notAllowed && peer.multiplexer?.features.contains(.fleets) != true ? .declined : refusal
    }

    private func ask(about transfer: Transfer, on channel: Channel) {
        transfer.peer.spend(Quota.attentionCost)
        let expiry = Timer(on: runtime.loop) { [weak transfer] in transfer?.stop(.timeout) }
        expiry.fire(after: Self.offerLifetime)
        transfer.onAccept = { [weak self, weak transfer] in
            guard let transfer else { return }
            expiry.fire(at: nil)
            transfer.enter(.connecting)
            self?.enqueue(transfer, channel)
        }
        FileReply.offered(UInt32(transfer.id, radix: 16) ?? 0).write(to: channel)
        transfer.enter(.offered)
    }

    private func enqueue(_ transfer: Transfer, _ channel: Channel) {
        waiting.append((transfer, channel))
        startNext()
    }

    private func startNext() {
        while let index = waiting.firstIndex(where: { mayStart($0.transfer) }) {
            let (transfer, channel) = waiting.remove(at: index)
            let memory = memories[transfer.peer.id] ?? DownloadMemory(in: runtime.memory)
            memories[transfer.peer.id] = memory
            memory.downloads += 1
            let download = Download(
                transfer, channel: channel, directory: received.directory, arrivals: arrivals,
                workers: workers, memory: memory
            ) { [weak self] in self?.end(transfer, failure: $0) }
            running.append(download)
            download.start()
            sweepLater()
        }
    }

    /// Two transfers of the same content would share a partial file, and two with one ID could both arrive.
    private func mayStart(_ transfer: Transfer) -> Bool {
        let sender = transfer.peer.id
        guard running.count < Self.maxRunning || memories[sender]?.downloads ?? 0 < Self.assuredPerPeer else {
            return false
        }
        return !running.contains {
            $0.key.sender == sender
                && ($0.transfer.offer.token == transfer.offer.token
                    || $0.transfer.offer.id == transfer.offer.id)
        }
    }

    private func end(_ transfer: Transfer, failure: TransferFailure?) {
        if let index = running.firstIndex(where: { $0.transfer === transfer }) {
            let sender = running.remove(at: index).key.sender
            memories[sender]?.downloads -= 1
            if memories[sender]?.downloads == 0 { memories[sender] = nil }
        }
        waiting.removeAll { $0.transfer === transfer }
        autoAccepted.remove(transfer.number)
        runtime.loop.afterThisEvent { [self] in startNext() }
        transfer.end(failure: failure)
        if failure?.name == .storageFailed { received.checkDrive() }
    }

    /// Gives a file that was finished after a crash or a disk's failure the events of any other.
    private func report(late arrival: Arrival) {
        var offer = FileOffer(id: arrival.id, name: arrival.sentName, token: arrival.token)
        offer.isFolder = arrival.isFolder
        offer.topic = arrival.topic
        let transfer = list.add(receiving: offer, from: roster.recipient(arrival.sender.id))
        transfer.path = arrival.path
        transfer.end(failure: nil)
    }

    private func sweep() {
        received.checkDrive()
        received.forgetMissing()
        workers.sweeping.run { [directory = received.directory] in
            try directory.partialNames()
        } completion: { [self] result in
            result.failure.map(sweepFailed)
            sweep((try? result.get())?[...] ?? [])
        }
    }

    /// Each is looked at in its own line, so a download that starts meanwhile finds it whole or gone.
    private func sweep(_ names: ArraySlice<FileName>) {
        // A folder that is being unpacked may already bear its sender's old date.
        let used = Set(arrivals.partials + running.map(\.key))
        let rest = names.drop { PartialFile.Key(owning: $0).map(used.contains) == true }
        if rest.count < names.count { sweepLater() }
        guard let name = rest.first else { return }
        let cutoff = runtime.loop.date.unixMilliseconds / 1000 - Self.partialLifetimeSeconds
        let worker = PartialFile.Key(owning: name).map(workers.partial) ?? workers.sweeping
        worker.run { [directory = received.directory] in
            try directory.sweep(name, before: cutoff)
        } completion: { [self] result in
            result.failure.map(sweepFailed)
            if case .success(false) = result { sweepLater() }
            sweep(rest.dropFirst())
        }
    }

    private func sweepFailed(_ failure: TransferFailure) {
        runtime.log(.warning, "cannot sweep up partial files: \(failure.detail)")
        sweepLater()
    }

    private func sweepLater() { sweeper.fire(noLaterThan: runtime.now + Self.sweepInterval) }
}

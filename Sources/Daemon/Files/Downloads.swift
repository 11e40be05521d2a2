import Disk
import Linux
import Model
import Session
import Store
import Systemd

/// Takes peers' files: a trusted peer's at once, and a guest's as an offer to our user.
final class Downloads {
    /// Each holds a few MiB. The others wait their turn.
    private static let maxRunning = 8
    /// So that one peer's stalled transfers leave room for other peers'.
    private static let maxRunningPerPeer = 4
    private static let maxPerPeer = 64
    private static let maxOffersPerGuest = 8
    private static let maxOffers = 64
    private static let offerLifetime = Duration.seconds(300)
    private static let partialLifetimeSeconds: Int64 = 7 * 86400

    let writing: DiskThread
    let arrivals: Arrivals

    private let received: ReceivedFiles
    private let node: Node
    private let roster: Roster
    private let transfers: Transfers
    private var waiting: [(transfer: Transfer, channel: Channel)] = []
    private var running: [ObjectIdentifier: (transfer: Transfer, download: Download)] = [:]
    /// Those that stand on their sender being trusted.
    private var unasked: Set<ObjectIdentifier> = []
    private lazy var sweeper = Timer(on: node.loop) { [unowned self] in sweep() }

    init(
        received: ReceivedFiles, arrivals: Arrivals, node: Node, roster: Roster, transfers: Transfers,
        writing: DiskThread
    ) {
        self.received = received
        self.arrivals = arrivals
        self.node = node
        self.roster = roster
        self.transfers = transfers
        self.writing = writing
        arrivals.onLateArrival = { [unowned self] in report(late: $0) }
        roster.changeObservers.append { [unowned self] peer in
            for transfer in transfers.active(from: peer) {
                if peer.isTrusted, let accept = transfer.accept {
                    unasked.insert(ObjectIdentifier(transfer))
                    accept()
                } else if !peer.isTrusted, unasked.contains(ObjectIdentifier(transfer)) {
                    transfer.stop?(.notTrusted)
                }
            }
        }
        // A daemon that has never had a file starts no disk thread.
        if node.settings.receiveDirectory != nil || !Files.isMissing(directory.path) { sweep() }
    }

    var directory: ReceiveDirectory { received.directory }

    func incoming(_ channel: Channel, from peer: Peer) {
        guard let offer = try? FileOffer(header: channel.header) else { return channel.abort(.protocolError) }
        let theirs = transfers.active(from: peer).count
        let hasRoom =
            peer.isTrusted
            ? theirs < Self.maxPerPeer
            : theirs < Self.maxOffersPerGuest && transfers.offers.count < Self.maxOffers
        guard hasRoom, peer.readyAt <= node.now else { return channel.abort(.busy) }
        let transfer = Transfer(id: node.newPendingID(), peer: peer, offer: offer, isSending: false)
        transfers.add(transfer)
        transfer.stop = { [unowned self, unowned transfer] reason in
            channel.abort(reason)
            end(transfer, error: PeerError(reason, "it ended before it had begun (\(reason.text))"))
        }
        channel.onChange = { [unowned channel, weak transfer] in
            if let failure = channel.failure { transfer?.stop?(failure) }
        }
        guard !peer.isTrusted else {
            unasked.insert(ObjectIdentifier(transfer))
            return enqueue(transfer, channel)
        }
        // As dear as the largest message, since each offer costs a user's attention.
        peer.spend(Limits.guestMessageBytes)
        let expiry = Timer(on: node.loop) { [weak transfer] in transfer?.stop?(.timeout) }
        expiry.fire(after: Self.offerLifetime)
        transfer.accept = { [unowned self, unowned transfer] in
            expiry.fire(at: nil)
            transfer.accept = nil
            transfer.enter(.connecting)
            enqueue(transfer, channel)
        }
        FileReply.offered(UInt32(transfer.id, radix: 16) ?? 0).write(to: channel)
        peer.log(.info, "\(peer.label) offers the file \(offer.name); see `peerctl pending`")
        transfer.enter(.offered)
    }

    private func enqueue(_ transfer: Transfer, _ channel: Channel) {
        waiting.append((transfer, channel))
        startNext()
    }

    private func startNext() {
        while running.count < Self.maxRunning,
            let index = waiting.firstIndex(where: { mayStart($0.transfer) })
        {
            let (transfer, channel) = waiting.remove(at: index)
            let download = Download(transfer, channel: channel, service: self) { [unowned self] in
                end(transfer, error: $0)
            }
            running[ObjectIdentifier(transfer)] = (transfer, download)
            transfer.stop = download.stop
            download.start()
            sweeper.fire(noLaterThan: node.now + .seconds(86400))
        }
    }

    /// Two transfers of the same content would share a partial file, and two with one ID could both arrive.
    private func mayStart(_ transfer: Transfer) -> Bool {
        let theirs = running.values.filter { $0.transfer.peer.id == transfer.peer.id }
        return theirs.count < Self.maxRunningPerPeer
            && !theirs.contains {
                $0.transfer.offer.token == transfer.offer.token || $0.transfer.offer.id == transfer.offer.id
            }
    }

    private func end(_ transfer: Transfer, error: PeerError?) {
        let held = running.removeValue(forKey: ObjectIdentifier(transfer))
        node.loop.afterThisEvent { [self] in withExtendedLifetime((held, transfer)) { startNext() } }
        waiting.removeAll { $0.transfer === transfer }
        unasked.remove(ObjectIdentifier(transfer))
        transfers.end(transfer, error: error)
        if error?.name == .storageFailed { received.checkDrive() }
    }

    /// Gives a file that was finished after a crash or a disk's failure the events of any other.
    private func report(late arrival: Arrival) {
        var offer = FileOffer(id: arrival.id, name: arrival.sentName, token: arrival.token)
        offer.isFolder = arrival.isFolder
        offer.topic = arrival.topic
        let peer = roster.peer(arrival.sender.id)
        let transfer = Transfer(id: node.newPendingID(), peer: peer, offer: offer, isSending: false)
        transfer.path = arrival.path
        transfers.add(transfer)
        transfers.end(transfer, error: nil)
    }

    private func sweep() {
        // A folder that is being unpacked may already bear its sender's old date.
        let used =
            arrivals.partials
            + running.values.map {
                PartialFile.Key(sender: $0.transfer.peer.id, token: $0.transfer.offer.token)
            }
        let cutoff = SystemClock.timestamp.unixMilliseconds / 1000 - Self.partialLifetimeSeconds
        received.checkDrive()
        received.forgetMissing()
        writing.run { [directory] in
            try directory.sweep(before: cutoff, sparing: used)
        } completion: { [self] result in
            if let error = result.failure { node.log(.warning, "cannot sweep up partial files: \(error)") }
            if result != .success(false) { sweeper.fire(noLaterThan: node.now + .seconds(86400)) }
        }
    }
}

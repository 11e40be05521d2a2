import Disk
import Linux
import Model
import Store

/// The daemon's services, made in the order in which they need each other, and joined up.
final class Services {
    let node: Node
    let storage: Storage
    let identityPath: String
    let settings: LiveSettings
    let interfaces: InterfaceMonitor
    let greeter: Greeter
    let listener: Listener
    let discovery: DiscoveryService
    let roster: Roster
    let routeOverrides: RouteOverrides
    let invitations: Invitations
    let pairing: Pairing
    let admission: Admission
    let lookup: PeerLookup
    let resolver: Resolver
    let configuredPeers: ConfiguredPeers
    let bluetooth: BluetoothService
    let sessionLimit: SessionLimit
    let relays: Relays
    let routeListener: RouteListener
    let routeAnnouncer: RouteAnnouncer
    let addressing: Addressing
    let lanes: Lanes
    let outbox: OutboxService
    let live: LiveService
    let datagrams: DatagramService
    let responders = Responders()
    let sending: SendService
    let inbox: InboxService
    let streams: Streams
    let transfers = Transfers()
    let reading: DiskThread
    let writing: DiskThread
    let received: ReceivedFiles
    let downloads: Downloads
    let spooler: Spooler
    let uploads: Uploads
    let fileQueue: FileQueue
    let checkup: Checkup
    let statusLine: StatusLine

    init(node: Node, store: sending Store, directory: StateDirectory) throws {
        let (known, overrides, inboxState) = (
            try store.peers.all(), try store.overrides.all(), store.inbox.state
        )
        let (queued, queuedFiles) = (try OutboxService.Saved(store.outbox), try store.files.all())
        let unfinished = try store.received.arrivals()
        (self.node, self.identityPath) = (node, directory.identityPath)
        storage = try Storage(store, node: node)
        settings = LiveSettings(overrides, node: node, storage: storage)
        interfaces = try InterfaceMonitor(node: node)
        greeter = Greeter(node: node)
        listener = try Listener(node: node, greeter: greeter)
        discovery = DiscoveryService(node: node)
        roster = Roster(node: node, records: PeerRecords(known, node: node, storage: storage))
        routeOverrides = RouteOverrides(node: node, roster: roster, listener: listener)
        invitations = Invitations(node: node, roster: roster)
        pairing = Pairing(node: node, roster: roster)
        admission = Admission(node: node, roster: roster, invitations: invitations)
        lookup = PeerLookup(node: node, roster: roster)
        resolver = Resolver(loop: node.loop)
        configuredPeers = ConfiguredPeers(
            node: node, roster: roster, admission: admission, resolver: resolver)
        bluetooth = BluetoothService(node: node, roster: roster, greeter: greeter, admission: admission)
        sessionLimit = SessionLimit(node: node, roster: roster, configured: configuredPeers)
        relays = Relays(node: node, roster: roster, greeter: greeter)
        routeListener = RouteListener(node: node, roster: roster)
        routeAnnouncer = RouteAnnouncer(node: node, roster: roster, listener: routeListener)
        addressing = Addressing(node: node, roster: roster, lookup: lookup)
        lanes = Lanes(roster: roster)
        outbox = OutboxService(queued, node: node, storage: storage, roster: roster, lanes: lanes)
        live = LiveService(node: node, roster: roster)
        datagrams = DatagramService(
            node: node, roster: roster, listener: listener, lanes: lanes, live: live)
        sending = SendService(
            node: node, addressing: addressing, lookup: lookup, lanes: lanes, outbox: outbox,
            datagrams: datagrams)
        inbox = InboxService(state: inboxState, node: node, storage: storage, roster: roster)
        streams = Streams(node: node, roster: roster)
        (reading, writing) = (DiskThread(loop: node.loop), DiskThread(loop: node.loop))
        received = ReceivedFiles(
            path: Files.absolute(node.settings.receiveDirectory ?? directory.receivedPath),
            drive: DriveRecord(path: Files.absolute(directory.receiveDrivePath)), node: node,
            storage: storage,
            inbox: inbox, writing: writing)
        let arrivals = Arrivals(
            unfinished: unfinished, directory: received.directory, node: node, storage: storage, inbox: inbox,
            writing: writing)
        downloads = Downloads(
            received: received, arrivals: arrivals, node: node, roster: roster, transfers: transfers,
            writing: writing)
        spooler = Spooler(Spool(path: directory.spoolPath), reading: reading, writing: writing)
        uploads = Uploads(roster: roster)
        fileQueue = FileQueue(
            queuedFiles, node: node, roster: roster, storage: storage, outbox: outbox, spooler: spooler,
            uploads: uploads, transfers: transfers)
        checkup = Checkup(
            node: node, roster: roster, discovery: discovery, configured: configuredPeers,
            bluetooth: bluetooth, datagrams: datagrams)
        statusLine = StatusLine(node: node, roster: roster)

        join()
    }

    private func join() {
        greeter.onGreeted = { [admission] in admission.admit($0) }
        let peers = roster.handlers
        peers.onDialled = greeter.onGreeted
        peers.onPairingStep = pairing.receive
        peers.onInvitation = { [invitations] in invitations.announce($0, from: $1, name: $1.name) }
        peers.onProbeAnswer = datagrams.probeAnswered
        peers.onDoubt = discovery.reconfirm
        peers.onGone = { [node, discovery, bluetooth] id in
            discovery.drop(id)
            node.loop.afterThisEvent { bluetooth.drop(id) }
        }
        peers.onChannel = { [unowned self] channel, peer in
            switch channel.kind {
            case .storedMessages: inbox.accept(channel, from: peer)
            case .liveMessages: live.accept(channel, from: peer, delivery: .live)
            case .unreliableMessages: live.accept(channel, from: peer, delivery: .unreliable)
            case .stream: streams.incoming(channel, from: peer)
            case .file: downloads.incoming(channel, from: peer)
            case .request: responders.accept(channel, from: peer)
            case .routes: routeListener.accept(channel, from: peer)
            case .relay: relays.accept(channel, from: peer)
            }
        }
        discovery.onSighting = { [roster, routeOverrides, admission] sighting in
            switch sighting {
            case .nearby(let nearby):
                let peer = roster.peer(nearby.id)
                peer.nearby = nearby
                routeOverrides.review(peer)
            case .lost(let id):
                roster.peers[id]?.nearby = nil
                roster.peers[id].map(routeOverrides.review)
            case .twin(let endpoint): admission.checkTwin(at: endpoint)
            }
        }
        discovery.onSendFailure = checkup.schedule
        bluetooth.onChange = checkup.schedule
        checkup.extraChecks.append(received.checkDrive)
        node.health.onConcern = checkup.schedule
    }
}

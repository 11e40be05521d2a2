import ControlProtocol
import Linux
import Model
import Settings
import Store
import Systemd

/// Makes the services, joins them up, and starts and stops them.
package final class Daemon {
    private let node: Node
    private let directory: StateDirectory
    private let socket: ControlSocket
    private let storage: Storage
    private let interfaces: InterfaceMonitor
    private let listener: Listener
    private let discovery: DiscoveryService
    private let roster: Roster
    private let admission: Admission
    private let sending: SendService
    private let inbox: InboxService
    private let control: ControlServer
    private var signals: [SignalHandler] = []
    private var isStopping = false
    private var failure: FatalError?

    package init(settings: Settings, log: Log) throws {
        Process.ignoreWriteSignals()
        Process.raiseDescriptorLimit()
        Process.keepHeapSmall()
        guard let statePath = settings.stateDirectory, let socketPath = settings.socket else {
            throw FatalError("$HOME or $XDG_RUNTIME_DIR is not set; give --state-directory and --socket")
        }
        directory = try StateDirectory(path: statePath)
        socket = try ControlSocket(path: socketPath, isShared: Process.user == 0)
        do {
            let identity = try directory.loadIdentity { log(.info, $0) }
            node = try Node(loop: EventLoop(), log: log, identity: identity, settings: settings)
            let store = try Store(path: directory.databasePath)
            let (known, inboxState) = (try store.peers.all(), store.inbox.state)
            storage = try Storage(store, node: node)
            interfaces = try InterfaceMonitor(node: node)
            listener = try Listener(node: node)
            discovery = DiscoveryService(node: node)
            roster = Roster(
                node: node, discovery: discovery, records: PeerRecords(known, node: node, storage: storage))
            inbox = InboxService(state: inboxState, node: node, storage: storage, roster: roster)
        } catch {
            socket.remove()
            throw (error as? StoreError).map(directory.explain) ?? error
        }
        admission = Admission(node: node, roster: roster)
        let lookup = PeerLookup(node: node, roster: roster)
        sending = SendService(node: node, roster: roster, lookup: lookup)

        let router = Router()
        _ = DaemonMethods(router: router, node: node, roster: roster, inbox: inbox)
        _ = PeerMethods(router: router, node: node, roster: roster, lookup: lookup)
        _ = TrustMethods(router: router, node: node, roster: roster, lookup: lookup)
        _ = MessageMethods(
            router: router, node: node, roster: roster, lookup: lookup, storage: storage, sending: sending,
            inbox: inbox)
        control = try ControlServer(socket: socket.descriptor, router: router, node: node)
        connectServices()
    }

    /// Returns once a signal has stopped the daemon.
    package func run() throws {
        signals = try [.terminate, .interrupt].map {
            try SignalHandler($0, on: node.loop) { [unowned self] in stop() }
        }
        node.log(.info, "\(node.settings.name) is \(node.id), on port \(node.port)")
        discovery.interfacesChanged()
        discovery.update(isActive: true)
        try node.loop.run()
        if let failure { throw failure }
    }

    private func connectServices() {
        listener.onGreeted = admission.admit
        roster.onDialled = admission.admit
        roster.onChannel = { [inbox] peer, channel in
            switch channel.kind {
            case .storedMessages: inbox.accept(channel, from: peer)
            }
        }
        discovery.onSighting = { [roster, admission] sighting in
            switch sighting {
            case .nearby(let nearby): roster.peer(nearby.id).nearby = nearby
            case .lost(let id): roster.peers[id]?.nearby = nil
            case .twin(let endpoint): admission.checkTwin(at: endpoint)
            }
        }
        interfaces.onChange = { [discovery, roster] in
            discovery.interfacesChanged()
            for peer in roster.peers.values { peer.networkChanged() }
        }
        storage.onDamage = { [unowned self] error in
            failure = directory.explain(error)
            node.loop.stop()
        }
    }

    private func stop() {
        guard !isStopping else { return }
        (isStopping, node.isAwake) = (true, false)
        node.log(.info, "stopping")
        socket.remove()
        control.stop()
        listener.close()
        discovery.update(isActive: false)
        sending.failAll(.stopping)
        roster.leaveAll(.stopping)
        node.loop.afterThisEvent { [self] in
            roster.records.save()
            storage.close { [node] in node.farewells.finished(node.loop.stop) }
        }
    }
}

import Model
import Store

/// The daemon's services, made in the order in which they need each other, and joined up.
final class Services {
    let node: Node
    let storage: Storage
    let interfaces: InterfaceMonitor
    let listener: Listener
    let discovery: DiscoveryService
    let roster: Roster
    let admission: Admission
    let lookup: PeerLookup
    let resolver: AddressDialer.Resolver
    let configuredPeers: ConfiguredPeers
    let sending: SendService
    let inbox: InboxService
    let checkup: Checkup
    let statusLine: StatusLine

    init(node: Node, store: sending Store) throws {
        let (known, inboxState) = (try store.peers.all(), store.inbox.state)
        self.node = node
        storage = try Storage(store, node: node)
        interfaces = try InterfaceMonitor(node: node)
        listener = try Listener(node: node)
        discovery = DiscoveryService(node: node)
        roster = Roster(
            node: node, discovery: discovery, records: PeerRecords(known, node: node, storage: storage))
        admission = Admission(node: node, roster: roster)
        lookup = PeerLookup(node: node, roster: roster)
        resolver = AddressDialer.Resolver(loop: node.loop)
        configuredPeers = ConfiguredPeers(
            node: node, roster: roster, admission: admission, resolver: resolver)
        sending = SendService(node: node, roster: roster, lookup: lookup)
        inbox = InboxService(state: inboxState, node: node, storage: storage, roster: roster)
        checkup = Checkup(node: node, roster: roster, discovery: discovery, configured: configuredPeers)
        statusLine = StatusLine(node: node, roster: roster)

        listener.onGreeted = { [admission] in admission.admit($0) }
        roster.onDialled = listener.onGreeted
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
        discovery.onSendFailure = checkup.schedule
        node.health.onRaise = checkup.schedule
        interfaces.onChange = { [unowned self] in networkChanged() }
    }

    func makeRouter() -> Router {
        let router = Router()
        DaemonMethods(self).register(with: router)
        PeerMethods(self).register(with: router)
        ConnectMethods(self).register(with: router)
        TrustMethods(self).register(with: router)
        MessageMethods(self).register(with: router)
        return router
    }

    /// Puts `node.settings` into effect.
    func settingsChanged() {
        node.log.level = node.settings.logLevel
        interfaces.refresh()
        discovery.update(isActive: node.isAwake)
        for peer in roster.peers.values { peer.settingsChanged() }
        statusLine.show()
    }

    /// Says goodbye to the network and to every peer.
    func leave(_ reason: PeerError.Name) {
        node.isAwake = false
        discovery.update(isActive: false)
        configuredPeers.refresh()
        roster.leaveAll(reason)
    }

    /// Whatever we knew of the network before sleeping may be wrong now.
    func wake() {
        roster.leaveAll(nil)
        node.isAwake = true
        settingsChanged()
        discovery.refresh()
    }

    private func networkChanged() {
        guard node.isAwake else { return }
        listener.refresh()
        discovery.interfacesChanged()
        configuredPeers.refresh()
        for peer in roster.peers.values { peer.networkChanged() }
        checkup.schedule()
    }
}

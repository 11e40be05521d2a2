import Links
import Model
import Runtime
import Security
import Settings
import Store

/// The mesh's parts, and the order in which they take each change that concerns them all.
package final class Mesh {
    package let localPeer: LocalPeer
    package let roster: Roster
    package let lookup: PeerLookup
    package let addressing: Addressing
    package let admission: Admission
    package let invitations: Invitations
    package let pairing: Pairing
    package let configuredPeers: ConfiguredPeers
    package let relays: Relays
    package let routeAnnouncer: RouteAnnouncer
    package let datagrams: Datagrams
    package let discovery: MulticastDiscovery
    package let bluetooth: BluetoothService

    private let runtime: Runtime
    private let interfaces: InterfaceMonitor
    private let acceptor: HandshakeAcceptor
    private let listener: Listener
    private let nearbyPeers: NearbyPeers
    private let sessionLimit: SessionLimit
    /// Nil at the start and after a sleep, when nothing that failed before counts.
    private var appliedSettings: Settings?

    /// Adds its own services to the list, which the caller keeps. Nothing is advertised
    /// until `applySettings`.
    package init(localPeer: LocalPeer, storage: Storage, services: ServiceList) throws {
        self.localPeer = localPeer
        runtime = localPeer.runtime
        let loop = runtime.loop
        interfaces = try InterfaceMonitor(localPeer: localPeer)
        acceptor = HandshakeAcceptor(localPeer: localPeer)
        listener = try Listener(localPeer: localPeer, acceptor: acceptor)
        discovery = MulticastDiscovery(localPeer: localPeer)
        bluetooth = BluetoothService(localPeer: localPeer, acceptor: acceptor)
        let knownPeers = try storage.load { store throws(StoreError) in try store.peers.all() }
        roster = Roster(
            localPeer: localPeer, records: PeerRecords(knownPeers, loop: loop, storage: storage),
            services: services)
        invitations = Invitations(loop: loop, roster: roster)
        pairing = services.add(Pairing(loop: loop))
        admission = services.add(Admission(roster: roster, invitations: invitations))
        lookup = services.add(PeerLookup(loop: loop, roster: roster))
        addressing = Addressing(loop: loop, roster: roster, lookup: lookup)
        configuredPeers = services.add(ConfiguredPeers(roster: roster, admission: admission))
        nearbyPeers = services.add(
            NearbyPeers(roster: roster, discovery: discovery, listener: listener, admission: admission))
        services.add(BluetoothPeers(roster: roster, bluetooth: bluetooth, admission: admission))
        sessionLimit = services.add(
            SessionLimit(runtime: runtime, roster: roster, configured: configuredPeers))
        relays = services.add(Relays(roster: roster, acceptor: acceptor))
        let routes = services.add(RouteListener(roster: roster))
        routeAnnouncer = services.add(RouteAnnouncer(runtime: runtime, roster: roster, listener: routes))
        datagrams = services.add(Datagrams(localPeer: localPeer, listener: listener))

        acceptor.onAuthenticated = { [weak admission] in admission?.admit($0) }
        interfaces.onRefresh = { [weak self] in self?.applyNetwork(hasChanged: $0) }
    }

    package func connection(to address: PeerAddress, timeout: Duration) -> AddressConnection {
        AddressConnection(to: address, timeout: timeout, roster: roster, admission: admission, lookup: lookup)
    }

    /// Call at the start, and whenever the settings have changed.
    package func applySettings() {
        // This leads to `applyNetwork`, which puts `Interface=` and `Peer=` into effect.
        interfaces.refresh()
        discovery.update()
        bluetooth.update()
        sessionLimit.refresh()
        roster.settingsChanged()
        if appliedSettings.map(runtime.settings.couldHelpDialling) ?? true {
            for peer in roster.peers.values { peer.forgetMeshKeyCheck() }
            retryDials()
        }
        appliedSettings = runtime.settings
        roster.services?.announce(.settingsChanged)
        roster.services?.announce(.policyChanged(nil))
    }

    /// Says goodbye to the network and to every peer. Only after `sleeping` can the sessions be resumed.
    package func leave(_ reason: PeerError.Name) {
        if reason == .stopping { listener.close() }
        localPeer.isAwake = false
        discovery.update()
        configuredPeers.refresh()
        for entry in invitations.waiting { invitations.end(entry, .withdrawn) }
        acceptor.dropAll()
        roster.leaveAll(reason)
        bluetooth.update()
    }

    /// Starts afresh, since whatever we knew of the network may be wrong now.
    package func rejoin() {
        roster.leaveAll(nil)
        localPeer.isAwake = true
        appliedSettings = nil
        applySettings()
        discovery.refresh()
    }

    /// Leaves as the old peer, and comes back as a new one.
    package func become(_ identity: Identity, tls: TLSContext) {
        let wasAwake = localPeer.isAwake
        leave(.stopping)
        localPeer.become(identity, tls: tls)
        discovery.identityChanged()
        roster.ownIdentityChanged()
        runtime.health.clear(.duplicateIdentity)
        roster.services?.announce(.identityChanged)
        if wasAwake { rejoin() }
    }

    /// Writes what has changed in the peers' records, without the usual delay.
    package func saveRecords() { roster.records.save() }

    private func applyNetwork(hasChanged: Bool) {
        guard localPeer.isAwake else { return }
        listener.refresh()
        discovery.interfacesChanged()
        configuredPeers.refresh()
        if hasChanged {
            nearbyPeers.networkChanged()
            for peer in roster.peers.values { peer.networkChanged() }
            retryDials()
        }
        runtime.health.suggestCheckup()
    }

    /// Forgets all back-off, so it is only for a change that could make a dial succeed.
    package func retryDials() {
        configuredPeers.retry()
        for peer in roster.peers.values { peer.retryDialling() }
    }

    /// Call when our hello has gained something for which peers that turned us away may let us in.
    package func retryDialsWithNewHello() {
        configuredPeers.retry()
        for peer in roster.peers.values { peer.retryDiallingWithNewHello() }
    }
}

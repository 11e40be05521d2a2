import Model
import Security
import Settings
import Systemd

/// Takes the services, in the right order, through each change that concerns them all.
final class Lifecycle {
    private(set) var isStopping = false

    private let services: Services
    private let node: Node
    private let roster: Roster
    /// Nil at the start and after a sleep, when nothing that failed before counts.
    private var applied: Settings?

    init(_ services: Services) {
        (self.services, node, roster) = (services, services.node, services.roster)
        services.settings.onChange = { [unowned self] in applySettings() }
        services.interfaces.onRefresh = { [unowned self] in applyNetwork(hasChanged: $0) }
    }

    func start() { applySettings() }

    /// `goAhead` is called once the goodbyes have left.
    func sleep(goAhead: @escaping () -> Void) {
        node.log(.info, "going to sleep")
        leave(.sleeping)
        node.farewells.finished(goAhead)
    }

    func wake() {
        guard !isStopping else { return }
        node.log(.info, "woke from sleep")
        rejoin()
    }

    /// Leaves as the old peer, and comes back as a new one.
    func become(_ id: PeerID, tls: TLSContext) {
        let wasAwake = node.isAwake
        leave(.stopping)
        services.listener.close()
        node.become(id, tls: tls)
        services.discovery.identityChanged()
        for peer in roster.peers.values { peer.driver.identityChanged(peer: peer.id) }
        node.health.clear(.duplicateIdentity)
        if wasAwake { rejoin() }
    }

    /// `completion` is called once the database is closed and the goodbyes have left.
    func stop(completion: @escaping () -> Void) {
        isStopping = true
        services.listener.close()
        services.lanes.failAll(.stopping)
        leave(.stopping)
        // After the goodbyes, so that peers see a restart, which they can resume from, and not a failure.
        for transfer in services.transfers.active { transfer.stop?(.stopping) }
        node.loop.afterThisEvent { [self] in
            roster.records.save()
            services.outbox.saveClock()
            services.storage.close { [node] in node.farewells.finished(completion) }
        }
    }

    /// Says goodbye to the network and to every peer.
    private func leave(_ reason: PeerError.Name) {
        node.isAwake = false
        services.discovery.update(isActive: false)
        services.configuredPeers.refresh()
        for entry in services.invitations.waiting { services.invitations.end(entry, .withdrawn) }
        services.greeter.dropAll()
        roster.leaveAll(reason)
        services.bluetooth.update()
    }

    /// Whatever we knew of the network before may be wrong now.
    private func rejoin() {
        roster.leaveAll(nil)
        node.isAwake = true
        applied = nil
        applySettings()
        services.discovery.refresh()
    }

    private func applySettings() {
        node.log.level = node.settings.logLevel
        // Leads to `applyNetwork`, which puts `Interface=` and `Peer=` into effect.
        services.interfaces.refresh()
        services.discovery.update(isActive: node.isAwake)
        services.bluetooth.update()
        services.sessionLimit.refresh()
        for peer in roster.peers.values { peer.settingsChanged() }
        if applied.map(node.settings.couldHelpDialling) ?? true {
            for peer in roster.peers.values { peer.outreach.isExamined = false }
            retryDials()
        }
        applied = node.settings
        services.inbox.trim()
        services.statusLine.show()
    }

    private func applyNetwork(hasChanged: Bool) {
        guard node.isAwake else { return }
        services.listener.refresh()
        services.discovery.interfacesChanged()
        services.configuredPeers.refresh()
        if hasChanged {
            services.routeOverrides.networkChanged()
            for peer in roster.peers.values { peer.networkChanged() }
            retryDials()
        }
        services.checkup.schedule()
    }

    /// Forgets all back-off, so it is only for a change that could make a dial succeed.
    private func retryDials() {
        services.configuredPeers.retry()
        for peer in roster.peers.values { peer.outreach.retry() }
    }
}

import ControlServer
import Exchanges
import Fleet
import Links
import Mesh
import Messaging
import Model
import Publishing
import Runtime
import Security
import Settings
import Shares
import Store
import Transfers
import Values

/// One daemon: its layers, made in the order in which they need each other, and its start and stop.
package final class Daemon {
    package let runtime: Runtime
    package let storage: Storage
    package let settings: LiveSettings
    package let services = ServiceList()
    package let mesh: Mesh
    package let control: ControlServer
    package private(set) var isStopping = false

    private let clock: QueueClock

    /// Nothing is advertised or dialled until `start`.
    package init(
        settings configured: Settings, identity: Identity, paths: StatePaths,
        runLimits: RunLimits = .standard, valueLimits: ValueLimits = .standard, loop: any EventLoop, log: Log,
        makeNetwork: (Runtime) -> any Network
    ) throws {
        runtime = Runtime(loop: loop, log: log, settings: configured, describe: Finding.init)
        storage = try Storage(
            Store(path: paths.database, runLimits: runLimits), in: paths.directory, loop: loop,
            health: runtime.health)
        settings = try LiveSettings(runtime: runtime, storage: storage)
        clock = try QueueClock(loop: loop, storage: storage)
        let localPeer = try LocalPeer(identity: identity, network: makeNetwork(runtime), runtime: runtime)
        mesh = try Mesh(localPeer: localPeer, storage: storage, services: services)
        let messages = services.add(
            try MessageService(
                runtime: runtime, storage: storage, clock: clock, roster: mesh.roster,
                addressing: mesh.addressing,
                datagrams: mesh.datagrams))
        let publishing = services.add(
            try PublishingService(localPeer: localPeer, roster: mesh.roster, storage: storage))
        control = ControlServer(
            mesh: mesh, messages: messages, publishing: publishing, settings: settings, storage: storage,
            identityPath: paths.identity,
            services: services)

        // This comes before the services that must not serve a member which has yet to be caught up with.
        plug(
            try FleetService(mesh: mesh, storage: storage, clock: clock, stateDirectory: paths.directory),
            FleetMethods.init)
        plug(ExchangeService(loop: loop), ExchangeMethods.init)
        plug(
            try TransferService(
                stateDirectory: paths.directory, runtime: runtime, storage: storage, clock: clock,
                roster: mesh.roster,
                addressing: mesh.addressing, inbox: messages.inbox), TransferMethods.init)
        let values = try ValueService(
            localPeer: localPeer, roster: mesh.roster, storage: storage, limits: valueLimits)
        plug(values, ValueMethods.init)
        plug(ShareService(mesh: mesh, values: values, stateDirectory: paths.directory), ShareMethods.init)
        settings.onChange = { [weak mesh] in mesh?.applySettings() }
    }

    package func start() { mesh.applySettings() }

    /// `goAhead` is called once the goodbyes have left.
    package func sleep(goAhead: @escaping () -> Void) {
        runtime.log(.info, "going to sleep")
        mesh.leave(.sleeping)
        mesh.localPeer.lingeringSockets.whenAllHaveClosed(goAhead)
    }

    package func wake() {
        guard !isStopping else { return }
        runtime.log(.info, "woke from sleep")
        mesh.rejoin()
    }

    /// `completion` is called once the database is closed and the goodbyes have left.
    package func stop(completion: @escaping () -> Void) {
        isStopping = true
        control.stop()
        services.announce(.stopping)
        mesh.leave(.stopping)
        services.announce(.stopped)
        runtime.loop.afterThisEvent { [self] in
            mesh.saveRecords()
            clock.save()
            storage.close { [mesh] in mesh.localPeer.lingeringSockets.whenAllHaveClosed(completion) }
        }
    }

    /// Gives a service its channels and events, and clients its methods.
    private func plug<Added: Service>(
        _ service: Added, _ makeMethods: (Added, MethodContext) -> any MethodGroup
    ) {
        control.add(makeMethods(services.add(service), control.context))
    }
}

/// Where a daemon keeps its state.
package struct StatePaths {
    package let directory: String

    package init(directory: String) { self.directory = directory }

    var identity: String { directory + "/identity.pem" }
    var database: String { directory + "/peerd.db" }
}

extension InboxService: ArrivalInbox {}

import Linux
import Model
import Settings
import Store
import Systemd

/// The process: makes the services, and joins them to signals, sleep and the service manager.
package final class Daemon {
    private let source: SettingsSource
    private let node: Node
    private let directory: StateDirectory
    private let socket: ControlSocket
    private let services: Services
    private let lifecycle: Lifecycle
    private let control: ControlServer
    private let sleep: SleepService
    private var signals: [SignalHandler] = []
    private var failure: FatalError?

    package init(source: SettingsSource, log: Log) throws {
        let settings = try source.load()
        log.level = settings.logLevel
        Process.ignoreWriteSignals()
        Process.raiseDescriptorLimit()
        Process.keepHeapSmall()
        guard let statePath = settings.stateDirectory, let socketPath = settings.socket else {
            throw FatalError("$HOME or $XDG_RUNTIME_DIR is not set; give --state-directory and --socket")
        }
        self.source = source
        SignalHandler.hold([.terminate, .interrupt, .hangUp])
        let isShared = Scope.current == .system
        if isShared { Files.keepUmaskFromShuttingOutGroup() }
        directory = try StateDirectory(path: statePath)
        socket = try ControlSocket(path: socketPath, isShared: isShared)
        do {
            let identity = try directory.loadIdentity { log(.info, $0) }
            node = try Node(loop: EventLoop(), log: log, identity: identity, settings: settings)
            node.certificates = try settings.certificates(for: node.id)
            services = try Services(
                node: node, store: Store(path: directory.databasePath), directory: directory)
        } catch {
            socket.remove()
            throw (error as? StoreError).map(directory.explain) ?? error
        }
        lifecycle = Lifecycle(services)
        control = try ControlServer(
            sockets: socket.descriptors, router: Router(services: services, lifecycle: lifecycle), node: node)
        sleep = try SleepService(loop: node.loop)
    }

    /// Returns once a signal has stopped the daemon.
    package func run() throws {
        defer { directory.lock.release() }
        signals = [
            try SignalHandler(.terminate, on: node.loop, handler: stop),
            try SignalHandler(.interrupt, on: node.loop, handler: stop),
            try SignalHandler(.hangUp, on: node.loop, handler: reload),
        ]
        sleep.onSleep = lifecycle.sleep
        sleep.onWake = lifecycle.wake
        services.storage.onDamage = { [self] error in
            failure = directory.explain(error)
            node.loop.stop()
        }
        node.log(.info, "\(node.settings.name) is \(node.id), on port \(node.port)")
        lifecycle.start()
        ServiceManager.enableWatchdog(on: node.loop)
        ServiceManager.ready()
        try node.loop.run()
        if let failure { throw failure }
    }

    private func reload() {
        guard !lifecycle.isStopping else { return }
        ServiceManager.reloading()
        services.settings.reload(from: source)
        ServiceManager.ready()
    }

    private func stop() {
        guard !lifecycle.isStopping else { return }
        node.log(.info, "stopping")
        ServiceManager.stopping()
        socket.remove()
        control.stop()
        lifecycle.stop(completion: node.loop.stop)
    }
}

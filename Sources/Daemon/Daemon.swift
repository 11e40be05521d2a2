import Linux
import Model
import Security
import Settings
import Store
import Systemd

/// The life of the process: start, reload, sleep and stop.
package final class Daemon {
    private let source: SettingsSource
    private let node: Node
    private let directory: StateDirectory
    private let socket: ControlSocket
    private let services: Services
    private let control: ControlServer
    private let sleep: SleepService
    private var signals: [SignalHandler] = []
    private var isStopping = false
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
        directory = try StateDirectory(path: statePath)
        socket = try ControlSocket(path: socketPath, isShared: Scope.current == .system)
        do {
            let identity = try directory.loadIdentity { log(.info, $0) }
            node = try Node(loop: EventLoop(), log: log, identity: identity, settings: settings)
            node.certificates = try Self.certificates(in: settings, for: node.id)
            services = try Services(
                node: node, store: Store(path: directory.databasePath), directory: directory)
        } catch {
            socket.remove()
            throw (error as? StoreError).map(directory.explain) ?? error
        }
        control = try ControlServer(sockets: socket.descriptors, router: services.makeRouter(), node: node)
        sleep = try SleepService(loop: node.loop)
    }

    /// Returns once a signal has stopped the daemon.
    package func run() throws {
        signals = [
            try SignalHandler(.terminate, on: node.loop, handler: stop),
            try SignalHandler(.interrupt, on: node.loop, handler: stop),
            try SignalHandler(.hangUp, on: node.loop, handler: reload),
        ]
        sleep.onSleep = prepareForSleep
        sleep.onWake = wake
        services.storage.onDamage = { [self] error in
            failure = directory.explain(error)
            node.loop.stop()
        }
        node.log(.info, "\(node.settings.name) is \(node.id), on port \(node.port)")
        services.settingsChanged()
        ServiceManager.enableWatchdog(on: node.loop)
        ServiceManager.ready()
        try node.loop.run()
        if let failure { throw failure }
    }

    private func reload() {
        guard !isStopping else { return }
        ServiceManager.reloading()
        defer { ServiceManager.ready() }
        node.health.clear(.badConfig, .restartNeeded)
        do {
            var settings = try source.load()
            node.certificates = try Self.certificates(in: settings, for: node.id)
            let deferred = settings.keepWhatNeedsRestart(from: node.settings)
            if !deferred.isEmpty { node.health.raise(.restartNeeded(for: deferred)) }
            services.settings.configure(settings)
            node.log(.info, "reloaded the settings")
        } catch {
            node.health.raise(.badConfig(error.lines))
        }
    }

    private static func certificates(in settings: Settings, for id: PeerID) throws(SettingsSource.Problems)
        -> [[UInt8]]
    {
        guard let (path, pem) = settings.certificateFile.map({ ($0.path, $0.contents) }) else { return [] }
        do {
            return try CertificateChain.load(pem: pem, for: id)
        } catch {
            throw SettingsSource.Problems(lines: ["CertificateFile: \(path): \(error)"])
        }
    }

    private func prepareForSleep(goAhead: @escaping () -> Void) {
        node.log(.info, "going to sleep")
        services.leave(.sleeping)
        node.farewells.finished(goAhead)
    }

    private func wake() {
        guard !isStopping else { return }
        node.log(.info, "woke from sleep")
        services.wake()
    }

    private func stop() {
        guard !isStopping else { return }
        isStopping = true
        node.log(.info, "stopping")
        ServiceManager.stopping()
        socket.remove()
        control.stop()
        services.listener.close()
        services.lanes.failAll(.stopping)
        services.leave(.stopping)
        // After the goodbyes, so that peers see a restart, which they can resume from, and not a failure.
        for transfer in services.transfers.active { transfer.stop?(.stopping) }
        node.loop.afterThisEvent { [services, node] in
            services.roster.records.save()
            services.outbox.saveClock()
            services.storage.close { node.farewells.finished(node.loop.stop) }
        }
    }
}

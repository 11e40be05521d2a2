import Links
import Linux
import Mesh
import Model
import Runtime
import Settings
import Store
import Systemd

/// The process: runs a daemon on the real machine, and joins it to signals, sleep and the service manager.
package final class DaemonProcess {
    private let source: SettingsSource
    private let loop: SystemdLoop
    private let directory: StateDirectory
    private let socket: ControlSocket
    private let daemon: Daemon
    private let sleep: SleepMonitor
    private let trimmer: HeapTrimmer
    private var signals: [SignalHandler] = []
    private var failure: FatalError?
    private var runtime: Runtime { daemon.runtime }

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
        loop = try SystemdLoop()
        directory = try StateDirectory(path: statePath)
        socket = try ControlSocket(path: socketPath, isShared: isShared)
        do {
            let identity = try directory.loadIdentity { log(.info, $0) }
            let certificates = try settings.certificates(for: identity.id)
            daemon = try Daemon(
                settings: settings, identity: identity, paths: directory.paths, loop: loop, log: log,
                makeNetwork: SystemNetwork.init)
            daemon.mesh.localPeer.certificates = certificates
        } catch {
            socket.remove()
            if let failure = error as? Listener.Failure {
                throw FatalError("\(failure.cause); name another with --port")
            }
            throw (error as? StoreError).map(directory.explain) ?? error
        }
        for descriptor in socket.descriptors { try daemon.control.listen(on: descriptor) }
        daemon.services.add(StatusLine(mesh: daemon.mesh))
        trimmer = HeapTrimmer(runtime: daemon.runtime)
        sleep = try SleepMonitor(loop: loop)
    }

    /// Returns once a signal has stopped the daemon.
    package func run() throws {
        defer { directory.lock.release() }
        signals = [
            try SignalHandler(.terminate, on: loop, handler: stop),
            try SignalHandler(.interrupt, on: loop, handler: stop),
            try SignalHandler(.hangUp, on: loop, handler: reload),
        ]
        sleep.onSleep = daemon.sleep
        sleep.onWake = daemon.wake
        daemon.storage.onDamage = { [self] error in
            failure = directory.explain(error)
            loop.stop()
        }
        let localPeer = daemon.mesh.localPeer
        runtime.log(.info, "\(runtime.settings.name) is \(localPeer.id), on port \(localPeer.port)")
        daemon.start()
        ServiceManager.enableWatchdog(on: loop)
        ServiceManager.ready()
        try loop.run()
        if let failure { throw failure }
    }

    /// Settings with a problem change nothing, and raise a warning.
    private func reload() {
        guard !daemon.isStopping else { return }
        ServiceManager.reloading()
        defer { ServiceManager.ready() }
        runtime.health.clear(.badConfig, .restartNeeded)
        do {
            var settings = try source.load()
            daemon.mesh.localPeer.certificates = try settings.certificates(for: daemon.mesh.localPeer.id)
            let deferred = settings.keepWhatNeedsRestart(from: runtime.settings)
            if !deferred.isEmpty { runtime.health.report(.restartNeeded(keys: deferred)) }
            daemon.settings.reconfigure(settings)
            runtime.log(.info, "reloaded the settings")
        } catch {
            runtime.health.report(.badConfig(problems: error.lines))
        }
    }

    private func stop() {
        guard !daemon.isStopping else { return }
        runtime.log(.info, "stopping")
        ServiceManager.stopping()
        socket.remove()
        daemon.stop(completion: loop.stop)
    }
}

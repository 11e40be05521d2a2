import Links
import Mesh
import Model
import Runtime
import Systemd

/// Keeps the line that `systemctl status` shows up to date.
final class StatusLine: Service {
    private let localPeer: LocalPeer
    private let runtime: Runtime
    private let roster: Roster
    private var shown = ""
    private lazy var timer = Timer(on: runtime.loop) { [weak self] in self?.show() }

    init(mesh: Mesh) {
        localPeer = mesh.localPeer
        runtime = localPeer.runtime
        roster = mesh.roster
        runtime.health.observe { [weak self] _ in self?.schedule() }
    }

    func handle(_ event: PeerEvent, of peer: Peer) { if case .changed = event { schedule() } }

    func handle(_ event: LifecycleEvent) { if case .settingsChanged = event { show() } }

    private func schedule() { timer.fire(noLaterThan: runtime.now + .milliseconds(200)) }

    private func show() {
        let connected = roster.active.values.count(where: \.isConnected)
        let warnings = runtime.health.findings.map(\.kind.rawValue).withoutRepeats
        let line =
            "\(runtime.settings.name) (\(localPeer.id.short)): \(connected) \(connected == 1 ? "peer" : "peers") connected"
            + (warnings.isEmpty ? "" : "; see peerctl doctor for \(warnings.joined(separator: ", "))")
        if line != shown { ServiceManager.status(line) }
        shown = line
    }
}

import ControlProtocol
import Mesh
import Model
import Runtime

/// The methods that describe this daemon.
final class DaemonMethods: MethodGroup, Service {
    /// A group's check may wait on a disk that hangs.
    private static let checkTime = Duration.seconds(2)

    let context: MethodContext
    private let checkup: Checkup
    private var linkCount = 0

    init(_ context: MethodContext, checkup: Checkup) {
        self.context = context
        self.checkup = checkup
    }

    func register(with router: Router) {
        router.on(Methods.daemonID) { [self] _, call in call.reply { $0.id = mesh.localPeer.id } }
        router.on(Methods.daemonStatus) { [self] _, call in
            call.reply { status in
                for group in allGroups { group.describe(in: &status) }
                let joining = allGroups.flatMap(\.hints).filter { $0.kind == .joinFailed }
                status.warnings = Self.warnings(runtime.health.findings + joining, for: call.user)
            }
        }
        router.on(Methods.daemonMetrics) { [self] _, call in
            var metrics = Metrics()
            for group in allGroups { group.measure(in: &metrics) }
            call.reply { $0.text = metrics.text }
        }
        router.on(Methods.daemonDoctor) { [self] _, call in runChecks(for: call) { self.diagnose(for: call) }
        }
    }

    func handle(_ event: PeerEvent, of peer: Peer) { if case .linkActivated = event { linkCount += 1 } }

    func describe(in status: inout DaemonStatus) {
        let settings = runtime.settings
        status.id = mesh.localPeer.id
        status.name = settings.name.text
        status.service = settings.service.name
        status.port = Int(mesh.localPeer.port)
        status.version = Release.version.description
        status.interfaces = mesh.localPeer.interfaces.forDiscovery.map(\.name)
        status.meshKeys = settings.meshKeys.count
        status.memory = DaemonStatus.Memory {
            $0.bytes = runtime.memory.used
            $0.limit = runtime.memory.limit
        }
        status.turnedAway = turnedAway
    }

    func measure(in metrics: inout Metrics) {
        let localPeer = mesh.localPeer
        let identity: KeyValuePairs = [
            "id": localPeer.id.description, "name": runtime.settings.name.text,
            "version": Release.version.description,
        ]
        metrics.add("info", "This daemon", [(identity, 1)])
        metrics.add("links_total", "Links that have carried a session", linkCount)
        metrics.add("link_sent_bytes_total", "Bytes written to links", localPeer.bytesSent)
        metrics.add("link_received_bytes_total", "Bytes read from links", localPeer.bytesReceived)
        metrics.add("relayed_links", "Other peers' links that pass through", mesh.relays.circuitCount)
        metrics.add("relayed_bytes_total", "Bytes passed on for them", mesh.relays.bytesCarried)
        metrics.add(
            "route_updates_total", "Routes offered to neighbours, or withdrawn",
            mesh.routeAnnouncer.updateCount)
        metrics.add(
            "memory_bytes", "What bodies, lines and buffers hold or have reserved", runtime.memory.used)
        metrics.add("memory_limit_bytes", "MemoryLimit", runtime.memory.limit)
        let findings = runtime.health.findings
        metrics.add(
            "warnings", "Warnings in force, by name",
            Finding.Kind.allCases.map { kind in (["name": kind.rawValue], findings.count { $0.kind == kind })
            })
    }

    /// A machine that has yet to join may turn its whole fleet away, and joining mends that.
    private var turnedAway: [TurnedAway] {
        roster.policy.awaitsJoin ? [] : mesh.admission.turnedAway.compactMap(\.turnedAwaySummary)
    }

    /// A join that has not succeeded comes first, and once.
    private static func warnings(_ findings: [Finding], for user: LocalUser) -> [Warning] {
        let joining = findings.filter { $0.kind == .joinFailed }.withoutRepeatedKeys
        let others = findings.filter { $0.kind != .joinFailed }
        return (joining + others).filter { $0.isVisible(to: user) }.map(\.warning)
    }

    /// Goes on once every group's check has ended, or they have run out of time.
    private func runChecks(for call: AnyCall, then next: @escaping () -> Void) {
        var next: (() -> Void)? = next
        var unfinished = allGroups.count
        call.schedule(at: runtime.now + Self.checkTime, on: runtime.loop) { next.take()?() }
        for group in allGroups {
            group.check {
                unfinished -= 1
                if unfinished == 0 { next.take()?() }
            }
        }
    }

    private func diagnose(for call: Call<DoctorReply>) {
        call.schedule(at: runtime.now + checkup.probeNetwork(), on: runtime.loop) { [self] in
            let hints = allGroups.flatMap(\.hints).withoutRepeatedKeys
            call.reply {
                $0.findings = Self.warnings(checkup.diagnosis + hints, for: call.user)
                $0.turnedAway = turnedAway
            }
        }
    }
}

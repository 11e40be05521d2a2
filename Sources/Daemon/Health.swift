import ControlProtocol
import Model
import Systemd

/// Trouble that lasts. Each piece is logged and announced once, and shows in `status` until it ends.
final class Health {
    private struct Key: Hashable {
        let kind: Finding.Kind
        let subject: String
    }

    /// Strangers can cause some kinds at will.
    private static let maxPerKind = 16

    private let loop: EventLoop
    private let log: Log
    private let events: EventHub
    private var entries: [Key: (finding: Finding, expiry: Instant?)] = [:]

    init(loop: EventLoop, log: Log, events: EventHub) {
        (self.loop, self.log, self.events) = (loop, log, events)
    }

    var findings: [Finding] {
        dropExpired()
        return entries.values.map(\.finding).sorted {
            ($0.kind.rawValue, $0.subject) < ($1.kind.rawValue, $1.subject)
        }
    }

    /// With a `lifetime`, for trouble whose end we cannot see: it lapses unless it is raised again.
    func raise(_ finding: Finding, lifetime: Duration? = nil) {
        dropExpired()
        let key = Key(kind: finding.kind, subject: finding.subject)
        let isNew = entries[key] == nil
        guard !isNew || entries.keys.count(where: { $0.kind == finding.kind }) < Self.maxPerKind else {
            return
        }
        entries[key] = (finding, lifetime.map { loop.now + $0 })
        guard isNew else { return }
        log(.warning, finding.message, ["WARNING": finding.kind.rawValue])
        events.publish(.warning, finding.fields)
    }

    func clear(_ kinds: Finding.Kind..., about subject: String = "") {
        guard !entries.isEmpty else { return }
        for kind in kinds where entries.removeValue(forKey: Key(kind: kind, subject: subject)) != nil {
            log(.info, "the warning \(kind.rawValue) has ended", ["WARNING": kind.rawValue])
        }
    }

    private func dropExpired() {
        let now = loop.now
        entries = entries.filter { $0.value.expiry.map { $0 > now } ?? true }
    }
}

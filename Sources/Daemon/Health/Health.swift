import ControlProtocol
import Model
import Systemd

/// Trouble that lasts. Each piece is logged and announced once, and shows in `status` until it ends.
final class Health {
    /// Strangers can cause some kinds at will.
    private static let maxPerKind = 16

    /// A warning has begun or ended.
    var onChange: (() -> Void)?
    /// A warning has begun, or something else is worth a look.
    var onConcern: (() -> Void)?
    /// The user has dealt with a peer that is blocked, and gets no advice about it. Set by the roster.
    var isBlocked: (PeerID) -> Bool = { _ in false }

    private let loop: EventLoop
    private let log: Log
    private let events: EventHub
    private var entries: [Finding.Key: (finding: Finding, expiry: Instant?)] = [:]
    private lazy var timer = Timer(on: loop) { [unowned self] in dropExpired() }

    init(loop: EventLoop, log: Log, events: EventHub) {
        (self.loop, self.log, self.events) = (loop, log, events)
    }

    var findings: [Finding] {
        entries.values.map(\.finding).sorted {
            ($0.kind.rawValue, $0.subject) < ($1.kind.rawValue, $1.subject)
        }
    }

    func has(_ kind: Finding.Kind) -> Bool { entries.keys.contains { $0.kind == kind } }

    /// With a `lifetime`, for trouble whose end we cannot see: it lapses unless it is raised again.
    func raise(_ finding: Finding, lifetime: Duration? = nil) {
        guard finding.peer.map(isBlocked) != true else { return }
        let isNew = entries[finding.key] == nil
        guard !isNew || entries.keys.count(where: { $0.kind == finding.kind }) < Self.maxPerKind else {
            return
        }
        let expiry = lifetime.map { loop.now + $0 }
        entries[finding.key] = (finding, expiry)
        timer.fire(noLaterThan: expiry)
        guard isNew else { return }
        log(.warning, finding.message, ["WARNING": finding.kind.rawValue])
        events.publish(.warning, finding.fields)
        onConcern?()
        onChange?()
    }

    func clear(_ kinds: Finding.Kind..., about subject: String = "") {
        guard !entries.isEmpty else { return }
        for kind in kinds where entries.removeValue(forKey: Finding.Key(kind: kind, subject: subject)) != nil
        {
            log(.info, "the warning \(kind.rawValue) has ended", ["WARNING": kind.rawValue])
            onChange?()
        }
    }

    func clearAll(about peer: PeerID) {
        for (key, entry) in entries where entry.finding.peer == peer { clear(key.kind, about: key.subject) }
    }

    /// For trouble that shows only as a state.
    func suggestCheckup() { onConcern?() }

    private func dropExpired() {
        let now = loop.now
        for (key, entry) in entries where entry.expiry.map({ $0 <= now }) == true {
            clear(key.kind, about: key.subject)
        }
        timer.fire(at: entries.values.compactMap(\.expiry).min())
    }
}

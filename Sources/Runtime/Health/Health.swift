import Model

/// The warnings in force. Each is logged and announced once, and is listed until it ends.
package final class Health {
    package enum Event {
        case raised(Finding)
        case cleared
        /// Something has changed that could be trouble, of a kind that shows only as a state.
        case checkupSuggested
    }

    /// Strangers can cause some kinds at will.
    private static let maxPerKind = 16

    /// A user who has blocked a peer has dealt with it, and gets no advice about it.
    package var isBlocked: (PeerID) -> Bool = { _ in false }

    private let loop: any EventLoop
    private let log: Log
    private let describe: (Trouble) -> Finding
    private var observers: [(Event) -> Void] = []
    private var entries: [Finding.Key: (finding: Finding, expiry: Instant?)] = [:]
    private lazy var timer = Timer(on: loop) { [weak self] in self?.dropExpired() }

    init(loop: any EventLoop, log: Log, describe: @escaping (Trouble) -> Finding) {
        self.loop = loop
        self.log = log
        self.describe = describe
    }

    package var findings: [Finding] {
        entries.values.map(\.finding).sorted {
            ($0.kind.rawValue, $0.key.subject) < ($1.kind.rawValue, $1.key.subject)
        }
    }

    package func observe(_ observer: @escaping (Event) -> Void) { observers.append(observer) }

    package func has(_ kind: Finding.Kind) -> Bool { entries.keys.contains { $0.kind == kind } }

    /// A `lifetime` is for trouble whose end we cannot see. The warning then lapses
    /// unless it is raised again.
    package func report(_ trouble: Trouble, lifetime: Duration? = nil) {
        raise(describe(trouble), lifetime: lifetime)
    }

    package func raise(_ finding: Finding, lifetime: Duration? = nil) {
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
        announce(.raised(finding))
    }

    package func clear(_ kinds: Finding.Kind..., about subject: String = "") {
        guard !entries.isEmpty else { return }
        for kind in kinds where entries.removeValue(forKey: Finding.Key(kind: kind, subject: subject)) != nil
        {
            log(.info, "the warning \(kind.rawValue) has ended", ["WARNING": kind.rawValue])
            announce(.cleared)
        }
    }

    package func clearAll(where isChosen: (Finding) -> Bool) {
        for (key, entry) in entries where isChosen(entry.finding) { clear(key.kind, about: key.subject) }
    }

    package func suggestCheckup() { announce(.checkupSuggested) }

    private func announce(_ event: Event) { for observer in observers { observer(event) } }

    private func dropExpired() {
        let now = loop.now
        for (key, entry) in entries where entry.expiry.map({ $0 <= now }) == true {
            clear(key.kind, about: key.subject)
        }
        timer.fire(at: entries.values.compactMap(\.expiry).min())
    }
}

import Model
import Systemd

/// Keeps the line that `systemctl status` shows up to date.
final class StatusLine {
    private let node: Node
    private let roster: Roster
    private var shown = ""
    private lazy var timer = Timer(on: node.loop) { [unowned self] in show() }

    init(node: Node, roster: Roster) {
        (self.node, self.roster) = (node, roster)
        let schedule = { [unowned self] in timer.fire(noLaterThan: node.now + .milliseconds(200)) }
        roster.changeObservers.append { _ in schedule() }
        node.health.onChange = schedule
    }

    func show() {
        let connected = roster.active.values.count(where: \.isConnected)
        let warnings = node.health.findings.map(\.kind.rawValue).withoutRepeats
        let line =
            "\(node.settings.name) (\(node.id.short)): \(connected) \(connected == 1 ? "peer" : "peers") connected"
            + (warnings.isEmpty ? "" : "; see peerctl doctor for \(warnings.joined(separator: ", "))")
        if line != shown { ServiceManager.status(line) }
        shown = line
    }
}

import Linux
import Model
import Systemd

/// Keeps `node.interfaces` true.
final class InterfaceMonitor {
    /// Changes come in bursts; one look after each burst is enough.
    private static let settling = Duration.milliseconds(20)

    /// Called after each look. `hasChanged` if an interface that we may use, or the routing, is not as it was.
    var onRefresh: ((_ hasChanged: Bool) -> Void)?

    private let node: Node
    private var watch: Watch?
    private var hasRoutingChanged = false
    private lazy var timer = Timer(on: node.loop) { [unowned self] in refresh() }

    init(node: Node) throws(SystemError) {
        self.node = node
        let monitor = try Netlink.monitor()
        watch = try Watch(monitor, for: .readable, on: node.loop) { [unowned self] _ in
            if Netlink.drain(monitor) { hasRoutingChanged = true }
            timer.fire(noLaterThan: node.now + Self.settling)
        }
        try read()
    }

    func refresh() {
        do {
            let before = node.interfaces
            try read()
            let hasChanged = hasRoutingChanged || node.interfaces != before
            hasRoutingChanged = false
            onRefresh?(hasChanged)
        } catch {
            node.log(.warning, "\(error)")
            timer.fire(after: .seconds(1))
        }
    }

    private func read() throws(SystemError) {
        node.interfaces = InterfaceTable(
            all: try Netlink.interfaces().filter { node.settings.interfaces.allows($0.name) })
    }
}

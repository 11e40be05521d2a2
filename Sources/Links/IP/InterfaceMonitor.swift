import Linux
import Model
import Runtime

/// Keeps `LocalPeer.interfaces` true.
package final class InterfaceMonitor {
    /// Changes come in bursts, and one look after each burst is enough.
    private static let settlingTime = Duration.milliseconds(20)

    /// Called after each look. `hasChanged` if an interface that we may use, or the
    /// routing, is not as it was.
    package var onRefresh: ((_ hasChanged: Bool) -> Void)?

    private let localPeer: LocalPeer
    private let runtime: Runtime
    private var subscription: AnyObject?
    private var hasRoutingChanged = false
    private lazy var timer = Timer(on: runtime.loop) { [weak self] in self?.refresh() }

    package init(localPeer: LocalPeer) throws(SystemError) {
        self.localPeer = localPeer
        runtime = localPeer.runtime
        subscription = try localPeer.network.monitor { [weak self] in self?.noteChange(ofRouting: $0) }
        try read()
    }

    package func refresh() {
        do {
            let before = localPeer.interfaces
            try read()
            let hasChanged = hasRoutingChanged || localPeer.interfaces != before
            hasRoutingChanged = false
            onRefresh?(hasChanged)
        } catch {
            runtime.log(.warning, "\(error)")
            timer.fire(after: .seconds(1))
        }
    }

    private func noteChange(ofRouting: Bool) {
        if ofRouting { hasRoutingChanged = true }
        timer.fire(noLaterThan: runtime.now + Self.settlingTime)
    }

    private func read() throws(SystemError) {
        localPeer.interfaces = InterfaceTable(
            all: try localPeer.network.interfaces().filter { runtime.settings.interfaces.allows($0.name) })
    }
}

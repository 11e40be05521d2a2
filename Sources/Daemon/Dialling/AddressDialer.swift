import Model
import Session
import Systemd

/// Dials an address that a user gave, looking its name up again as attempts fail.
final class AddressDialer {
    private static let lookUpInterval = Duration.seconds(5)

    let address: PeerAddress
    let dialer: Dialer
    /// Every address has failed, or the name has none. `problem` says how.
    var onExhausted: ((LinkFailure?) -> Void)?
    /// Until the next link.
    var problem: Advice?

    /// `Interface=` has kept us from one of the addresses, which may have been the one that works.
    private(set) var isPartlyExcluded = false

    private let node: Node
    private let resolver: Resolver
    private var urgency: DialUrgency?
    private var isResolving = false
    private lazy var timer = Timer(on: node.loop) { [unowned self] in findEndpoints() }

    init(_ address: PeerAddress, intent: Intent, node: Node, resolver: Resolver) {
        (self.address, self.node, self.resolver) = (address, node, resolver)
        dialer = Dialer(expecting: address.id, node: node)
        dialer.intent = { intent }
        dialer.onFailure = { [unowned self] failure, _ in
            if case .excluded = failure { isPartlyExcluded = true }
            problem = Advice(failure)
            if case .refused = failure {
                dialer.plan.pause(until: node.now + .seconds(10))
            } else if !dialer.plan.isExhausted {
                return
            }
            timer.fire(noLaterThan: node.now + Self.lookUpInterval)
            onExhausted?(failure)
        }
    }

    func want(_ urgency: DialUrgency?) {
        guard urgency != self.urgency else { return }
        self.urgency = urgency
        if urgency == nil { dialer.want(nil) } else { findEndpoints() }
    }

    /// Forgets its back-off.
    func retry() {
        dialer.plan.reset()
        findEndpoints()
    }

    private func findEndpoints() {
        guard urgency != nil else { return }
        switch address.target {
        case .ticket(let ticket): use(ticket.addresses, zone: nil, port: ticket.port)
        case .host(let host, let zone, let port):
            if let literal = IPAddress(host) { return use([literal], zone: zone, port: port) }
            dialer.want(urgency)
            guard !isResolving else { return }
            isResolving = true
            resolver.resolve(host) { [weak self] result in
                self?.isResolving = false
                switch result {
                case .success(let addresses): self?.use(addresses, zone: nil, port: port)
                case .failure(let error):
                    self?.fail(
                        Advice(
                            cause: "the name does not resolve (\(error))",
                            fix: "check its spelling, and this machine's DNS"))
                }
            }
        }
    }

    private func use(_ addresses: [IPAddress], zone: String?, port: UInt16) {
        let endpoints = node.interfaces.endpoints(of: addresses, port: port, zone: zone)
        guard !endpoints.isEmpty else {
            let allowed = node.settings.interfaces.isEmpty ? "" : " and that Interface= allows"
            return fail(
                Advice(
                    cause: "no interface that is up\(allowed) leads there",
                    fix: "check the interface that the address names (see `ip address`)"))
        }
        dialer.plan.setEndpoints(endpoints.map(LinkAddress.ip))
        dialer.want(urgency)
    }

    private func fail(_ advice: Advice) {
        problem = advice
        timer.fire(after: Self.lookUpInterval)
        onExhausted?(nil)
    }
}

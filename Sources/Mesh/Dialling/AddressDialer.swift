import Links
import Model
import Runtime
import Session

/// Dials an address that a user gave, looking its name up again as attempts fail.
final class AddressDialer {
    private static let lookUpInterval = Duration.seconds(5)

    let address: PeerAddress
    var onAuthenticated: ((AuthenticatedLink) -> Void)?
    /// Called when every address has failed, or the name has none.
    var onExhausted: ((AddressProblem) -> Void)?
    /// What went wrong last. Its owner clears it.
    var problem: AddressProblem?
    /// `Interface=` has kept us from one of the addresses, which may have been the one that works.
    private(set) var isPartlyExcluded = false

    private let localPeer: LocalPeer
    private let runtime: Runtime
    private let dialer: Dialer
    private var urgency: DialUrgency?
    private var isResolving = false
    private lazy var timer = Timer(on: runtime.loop) { [weak self] in self?.findEndpoints() }

    init(_ address: PeerAddress, intent: Intent, localPeer: LocalPeer, queue: DialQueue) {
        self.address = address
        self.localPeer = localPeer
        runtime = localPeer.runtime
        dialer = Dialer(expecting: address.id, localPeer: localPeer, queue: queue)
        dialer.chooseIntent = { intent }
        dialer.onAuthenticated = { [weak self] in self?.onAuthenticated?($0) }
        dialer.onFailure = { [weak self] failure, _ in self?.dialFailed(failure) }
    }

    /// The key behind the last failure, if TLS got that far.
    var lastProved: PeerID? { dialer.lastProved }

    func want(_ urgency: DialUrgency?) {
        guard urgency != self.urgency else { return }
        self.urgency = urgency
        if urgency == nil { dialer.want(nil) } else { findEndpoints() }
    }

    /// Stops even an attempt that has sent its hello.
    func abandon() {
        want(nil)
        dialer.abandon()
    }

    func pause(for duration: Duration) { dialer.plan.pause(until: runtime.now + duration) }

    /// Forgets its back-off.
    func retry() {
        dialer.plan.reset()
        findEndpoints()
    }

    private func dialFailed(_ failure: LinkFailure) {
        if case .excluded = failure { isPartlyExcluded = true }
        problem = .link(failure)
        if case .refused = failure {
            pause(for: .seconds(10))
        } else if !dialer.plan.isExhausted {
            return
        }
        timer.fire(noLaterThan: runtime.now + Self.lookUpInterval)
        onExhausted?(.link(failure))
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
            localPeer.network.resolve(host) { [weak self] result in
                self?.isResolving = false
                switch result {
                case .success(let addresses): self?.use(addresses, zone: nil, port: port)
                case .failure(let error): self?.fail(.unresolved(error))
                }
            }
        }
    }

    private func use(_ addresses: [IPAddress], zone: String?, port: UInt16) {
        let endpoints = localPeer.interfaces.endpoints(of: addresses, port: port, zone: zone)
        guard !endpoints.isEmpty else {
            return fail(.noInterface(isFiltered: !runtime.settings.interfaces.isEmpty))
        }
        dialer.plan.setEndpoints(endpoints.map(LinkAddress.ip))
        dialer.want(urgency)
    }

    private func fail(_ problem: AddressProblem) {
        self.problem = problem
        timer.fire(after: Self.lookUpInterval)
        onExhausted?(problem)
    }
}

import Links
import Model

/// Meets the peer at an address that a user gave, and remembers it. Cancel it when it is no longer wanted.
package final class AddressConnection {
    package enum Failure: Error {
        case ownAddress
        case address(AddressProblem)
        case unreached(ReachFailure)
    }

    private let roster: Roster
    private let admission: Admission
    private let lookup: PeerLookup
    private let timeout: Duration
    private let dialer: AddressDialer
    private var demand: Demand?
    private var search: PeerLookup.Search?
    private var completion: ((Result<Peer, Failure>) -> Void)?

    init(to address: PeerAddress, timeout: Duration, roster: Roster, admission: Admission, lookup: PeerLookup)
    {
        self.roster = roster
        self.admission = admission
        self.lookup = lookup
        self.timeout = timeout
        dialer = AddressDialer(
            address, intent: Intent(isByUser: true, isByAddress: true), localPeer: roster.localPeer,
            queue: roster.dialQueue)
        dialer.onAuthenticated = { [weak self] in self?.admit($0) }
        dialer.onExhausted = { [weak self] in self?.giveUp(after: $0) }
    }

    /// What has gone wrong last.
    package var problem: AddressProblem? { dialer.problem }

    package func start(completion: @escaping (Result<Peer, Failure>) -> Void) {
        self.completion = completion
        dialer.want(.urgent)
    }

    package func cancel() {
        completion = nil
        demand = nil
        search?.cancel()
        dialer.abandon()
    }

    private func admit(_ link: AuthenticatedLink) {
        if link.peer != roster.localPeer.id {
            demand = Demand(roster.peer(link.peer), for: .use) { [weak self] in self?.fail(.unreached($0)) }
        }
        if let refusal = admission.admit(link) { return fail(.unreached(.refused(refusal, link.label))) }
        guard completion != nil else { return }
        dialer.want(nil)
        search = lookup.find(link.peer.description, need: .connection, timeout: timeout) {
            [weak self, roster] result in
            switch result {
            case .success(let peer):
                peer.record.isByAddress = true
                roster.records.save(peer.record) { _ in self?.completion.take()?(.success(peer)) }
            case .failure(let miss): self?.fail(.unreached(miss.failure))
            }
        }
    }

    private func giveUp(after problem: AddressProblem) {
        switch problem {
        case .link(.refused) where dialer.lastProved == roster.localPeer.id: fail(.ownAddress)
        case .link(.silent) where dialer.isPartlyExcluded, .link(.system) where dialer.isPartlyExcluded:
            fail(.address(.link(.excluded)))
        default: fail(.address(problem))
        }
    }

    private func fail(_ failure: Failure) { completion.take()?(.failure(failure)) }
}

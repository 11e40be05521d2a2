import Linux
import Model
import Runtime
import Session

/// Takes incoming links of every kind through their handshake.
package final class HandshakeAcceptor {
    /// Past this, the oldest handshake from the address that has most gives way, so that
    /// connections which never finish cannot shut out real ones.
    private static var maxHandshakes: Int { min(192, Process.descriptorLimit / 4) }

    package var onAuthenticated: ((AuthenticatedLink) -> Void)?

    private let localPeer: LocalPeer
    private let runtime: Runtime
    private var handshakes: [LinkID: Handshake] = [:]

    package init(localPeer: LocalPeer) {
        self.localPeer = localPeer
        runtime = localPeer.runtime
    }

    package func accept(_ carrier: any Carrier, from remote: LinkAddress) {
        let link: Link
        do {
            link = try Link(accepted: carrier, from: remote, by: localPeer)
        } catch {
            runtime.log(.warning, "cannot take a link from \(localPeer.text(remote)): \(error)")
            return carrier.close(lastBytes: nil)
        }
        if handshakes.count >= Self.maxHandshakes {
            let bySource = Dictionary(grouping: handshakes.values, by: \.link.remote.source).values
            let ranked = bySource.map { ($0.count, -($0.map(\.link.id).min() ?? 0)) }
            if let worst = ranked.max(by: <) { handshakes[-worst.1] = nil }
        }
        handshakes[link.id] = Handshake(accepted: link) { [weak self] in self?.finished(link, $0) }
    }

    /// Closes the links whose handshake is unfinished.
    package func dropAll() { handshakes = [:] }

    private func finished(_ link: Link, _ result: Result<AuthenticatedLink, LinkFailure>) {
        let peer = handshakes.removeValue(forKey: link.id)?.peer
        switch result {
        case .success(let authenticated): onAuthenticated?(authenticated)
        case .failure(let failure):
            runtime.log(.debug, "a link from \(localPeer.text(link.remote)) failed: \(failure)")
            guard let peer, case .refused(.incompatibleVersion) = failure else { return }
            runtime.health.report(
                .incompatibleVersion(
                    PeerLabel(id: peer, name: nil), place: localPeer.host(link.remote)),
                lifetime: .seconds(120))
        }
    }
}

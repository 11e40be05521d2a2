import Linux
import Model
import Session

/// Takes incoming links of every kind through their greeting.
final class Greeter {
    /// Past this, the oldest handshake from the address that has most gives way, so that
    /// connections which never finish cannot shut out real ones.
    private static var maxGreetings: Int { min(192, Process.descriptorLimit / 4) }

    var onGreeted: ((GreetedLink) -> Void)?

    private let node: Node
    private var greetings: [LinkID: Greeting] = [:]

    init(node: Node) { self.node = node }

    func greet(_ carrier: any Carrier, from remote: LinkAddress) {
        let link: Link
        do {
            link = try Link(accepted: carrier, from: remote, node: node)
        } catch {
            node.log(.warning, "cannot take a link from \(node.text(remote)): \(error)")
            return carrier.close(lastWords: nil)
        }

        if greetings.count >= Self.maxGreetings {
            let bySource = Dictionary(grouping: greetings.values, by: \.link.remote.source).values
            let ranked = bySource.map { ($0.count, -($0.map(\.link.id).min() ?? 0)) }
            if let worst = ranked.max(by: <) { greetings[-worst.1] = nil }
        }
        greetings[link.id] = Greeting(accepted: link, node: node) { [unowned self, id = link.id] result in
            let peer = greetings.removeValue(forKey: id)?.peer
            switch result {
            case .success(let greeted): onGreeted?(greeted)
            case .failure(let failure):
                node.log(.debug, "a link from \(node.text(remote)) failed: \(failure)")
                guard let peer, case .refused(.incompatibleVersion) = failure else { return }
                let label =
                    "the peer \(peer.short) at \(remote.endpoint?.address.description ?? node.text(remote))"
                node.health.raise(.incompatibleVersion(peer, label: label), lifetime: .seconds(120))
            }
        }
    }

    /// Closes the links whose greeting is unfinished.
    func dropAll() { greetings = [:] }
}

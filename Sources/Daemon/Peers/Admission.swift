import Linux
import Model

/// Decides whether a greeted link may join its peer's session.
final class Admission {
    /// Each costs a descriptor and up to about 200 KiB. Trusted peers are not counted.
    private static let maxGuestSessions = 256

    private let node: Node
    private let roster: Roster
    private var twinCheck: Greeting?

    init(node: Node, roster: Roster) { (self.node, self.roster) = (node, roster) }

    func admit(_ greeted: GreetedLink) {
        guard greeted.peer != node.id else { return meetTwin(greeted) }
        guard node.isAwake else { return greeted.link.close(reason: .sleeping) }
        let peer = roster.peer(greeted.peer)
        guard peer.isTrusted || peer.session.state != .disconnected || makeRoomForGuest() else {
            node.log(
                .warning, "turned \(peer.label) away: \(Self.maxGuestSessions) guests are connected already")
            return greeted.link.close(reason: .busy)
        }
        if !greeted.isOutgoing { greeted.link.send(.hello(node.hello)) }
        peer.driver.attach(greeted)
    }

    /// Anyone can advertise our ID; only TLS shows whether they have our key.
    func checkTwin(at endpoint: Endpoint) {
        twinCheck = try? Greeting(dialling: endpoint, expecting: node.id, node: node) {
            [unowned self] result in
            if case .success(let greeted) = result { meetTwin(greeted) }
            if case .failure(.refused(.duplicateIdentity)) = result { warnOfTwin(at: endpoint) }
        }
    }

    private func meetTwin(_ greeted: GreetedLink) {
        let isOurself = greeted.hello.run == node.run
        if !isOurself { warnOfTwin(at: greeted.link.remote) }
        greeted.link.close(reason: isOurself ? .cancelled : .duplicateIdentity)
    }

    private func warnOfTwin(at endpoint: Endpoint) {
        node.health.raise(.weAreCloned(seenAt: endpoint.address.description), lifetime: .seconds(3600))
    }

    /// A guest that is only waiting for its link to come back gives way to one that has a link.
    private func makeRoomForGuest() -> Bool {
        let guests = roster.peers.values.filter { !$0.isTrusted && $0.session.state != .disconnected }
        guard guests.count >= Self.maxGuestSessions else { return true }
        guard let idle = guests.first(where: { !$0.session.hasLinks }) else { return false }
        idle.driver.leave(.busy)
        return true
    }
}

import Model
import Session

/// Checks sessions and queues after each event, and says when the mesh has converged.
final class Referee {
    /// Larger than the replay log, so that the log is what holds the writer back.
    static let largestWindow = 8 << 20

    private(set) var activations = 0
    private unowned let world: World
    /// The two runs that each session belongs to.
    private var owners: [Nonce: Set<Nonce>] = [:]
    private var lastSession: [ObjectIdentifier: Nonce] = [:]

    init(world: World) { self.world = world }

    func activated(_ link: Link, session: Nonce, at contact: Contact) {
        activations += 1
        let runs = Set([contact.daemon.hello.run, link.hello?.run].compactMap(\.self))
        if let earlier = owners.updateValue(runs, forKey: session), earlier != runs {
            world.fail(.oneSession, "\(contact) carries session \(session) on with another run")
        }
        let last = lastSession.updateValue(session, forKey: ObjectIdentifier(contact))
        world.tally.count(last == session ? .sessionResumed : .sessionBegun)

        guard let (far, other) = farEnd(of: link, at: contact), other.activeLink === far else { return }
        if other.session.multiplexer?.id != session {
            world.fail(.oneSession, "\(contact) and \(other) have two sessions on one link")
        }
    }

    /// The bounds are stated here again, so that a change to one in the product is noticed.
    func inspect(_ contact: Contact) {
        func bound(_ value: Int, _ limit: Int, _ what: StaticString) {
            if value > limit {
                world.fail(.bounded, "\(contact) has \(value) \(what); the bound is \(limit)")
            }
        }
        bound(contact.links.count, 4, "links")
        bound(contact.session.unsentBytes, 1024, "bytes of unnumbered frames")
        guard let backlog = contact.session.multiplexer?.backlog else { return }
        bound(backlog.replayFrames, 1024, "frames to replay")
        bound(backlog.replayBytes, (4 << 20) + (64 << 10), "bytes to replay")
        bound(backlog.channels, 64 + world.streams.count, "channels")
        bound(backlog.scheduled, 2 * backlog.channels + 65, "channels waiting for a turn")
        bound(backlog.mostUnframedBytes, (256 << 10) + 64, "unframed bytes in a channel")
        bound(backlog.mostUnreadMessageBytes, 1 << 20, "bytes of unread messages")
        if backlog.replayFrames == 1024 { world.tally.count(.replayLogFullOfFrames) }
        if backlog.replayBytes >= 4 << 20 { world.tally.count(.replayLogFullOfBytes) }
    }

    /// What still keeps the mesh from being whole and at rest, if anything does.
    var obstacle: String? {
        let contacts = world.contacts
        for contact in contacts {
            guard let link = contact.activeLink, let (far, other) = farEnd(of: link, at: contact),
                other.daemon.isAlive, other.activeLink === far
            else { return "\(contact) is not connected" }
            guard contact.session.multiplexer?.id == other.session.multiplexer?.id else {
                return "\(contact) and \(other) have two sessions"
            }
            guard contact.sending.isIdle else { return "\(contact) has messages to send" }
            guard let nearby = contact.nearby else { return "\(contact) is not nearby" }
            guard nearby.run == other.daemon.hello.run.description,
                nearby.endpoints.map(\.address) == other.daemon.machine.addresses.map(\.ip)
            else { return "\(contact) is nearby with an old run or address" }
        }
        if let index = world.streams.firstIndex(where: { !$0.isOver }) { return "stream \(index) hangs" }
        return world.network.openSockets.count == contacts.count ? nil : "a pair has a second link"
    }

    private func farEnd(of link: Link, at contact: Contact) -> (Link, Contact)? {
        guard let far = link.socket.other?.link,
            let other = far.daemon.contacts.first(where: { $0.identity == contact.daemon.machine.identity })
        else { return nil }
        return (far, other)
    }
}

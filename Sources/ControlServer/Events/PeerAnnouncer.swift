import ControlProtocol
import Mesh
import Model
import Runtime

/// Turns changes of peers into the `peer.*` events. It is the first service, so that those come before any
/// event that the change causes.
final class PeerAnnouncer: Service {
    private let roster: Roster
    private let events: EventHub
    private let loop: any EventLoop
    private var published: [PeerID: (summary: PeerSummary, isPresent: Bool)] = [:]

    init(roster: Roster, events: EventHub, loop: any EventLoop) {
        self.roster = roster
        self.events = events
        self.loop = loop
    }

    /// The present peers, as the events that would have announced them.
    var snapshot: [Event] {
        roster.active.values.sortedByName().flatMap { peer -> [Event] in
            guard let last = published[peer.id] else { return [] }
            let types: [EventType] =
                (last.isPresent ? [.peerFound] : [])
                + (last.summary.state == .disconnected ? [] : [.peerState])
            return types.map { [loop] in
                Event($0, about: peer.subject, PeerReply { $0.peer = peer.summary(at: loop.date) })
            }
        }
    }

    func handle(_ event: PeerEvent, of peer: Peer) {
        switch event {
        case .linkLost, .sessionEnded, .trustChanged, .changed: publishChanges(of: peer)
        case .removed: published[peer.id] = nil
        default: break
        }
    }

    private func publishChanges(of peer: Peer) {
        let new = peer.summary(at: loop.date)
        let isPresent = peer.isPresent
        let (old, wasPresent) =
            published.updateValue((new, isPresent), forKey: peer.id) ?? (PeerSummary(), false)
        func publish(_ type: EventType) {
            events.publish(Event(type, about: peer.subject, PeerReply { $0.peer = new }))
        }
        let differs =
            (old.name, old.nearby, old.trusted, old.info, old.groups, Set(old.addresses))
            != (new.name, new.nearby, new.trusted, new.info, new.groups, Set(new.addresses))
            || (old.roles, old.isMember) != (new.roles, new.isMember)
            || (old.state == new.state && (old.path, old.via) != (new.path, new.via))
        if isPresent, !wasPresent { publish(.peerFound) }
        if differs, wasPresent, isPresent { publish(.peerChanged) }
        if new.state != old.state { publish(.peerState) }
        if wasPresent, !isPresent { publish(.peerLost) }
    }
}

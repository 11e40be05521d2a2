import Model
import Session

/// Every peer's lanes, made when first used. Gives them each new session, and numbers what goes into them.
final class Lanes {
    private var lanes: [PeerID: [Channel.Kind: Lane]] = [:]
    private var order: UInt64 = 0

    init(roster: Roster) {
        roster.linkObservers.append { [unowned self] peer in
            for lane in lanes[peer.id, default: [:]].values { peer.session.multiplexer.map(lane.sender.use) }
        }
        roster.changeObservers.append { [unowned self] peer in
            guard !peer.hasSession, let held = lanes[peer.id] else { return }
            let busy = held.filter { !$0.value.sender.isIdle }
            lanes[peer.id] = busy.isEmpty ? nil : busy
            if roster.peers[peer.id] == nil {
                lanes[peer.id] = nil
                for lane in busy.values { lane.sender.failAll(.peerUnreachable) }
            }
        }
    }

    subscript(peer: Peer, kind: Channel.Kind) -> Lane {
        if let lane = lanes[peer.id]?[kind] { return lane }
        let lane = Lane(peer: peer, kind: kind)
        lanes[peer.id, default: [:]][kind] = lane
        return lane
    }

    /// For a message that goes into a lane at once.
    func record(_ message: Message) -> MessageRecord {
        order += 1
        return MessageRecord(message, order: order)
    }

    func records(_ count: Int, message: (Int) -> Message) -> [MessageRecord] {
        let first = order + 1
        order += UInt64(count)
        return (0..<count).map { MessageRecord(message($0), order: first + UInt64($0)) }
    }

    func failAll(_ reason: PeerError.Name) {
        for lane in lanes.values.flatMap(\.values) { lane.sender.failAll(reason) }
    }
}

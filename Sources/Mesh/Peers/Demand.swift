import Session

/// While one is kept, the peer is dialled whatever `AutoConnect` says.
package final class Demand {
    package enum Purpose {
        /// Something waits in a queue. No user is there, so it raises no invitation.
        case queue
        /// A user wants to send to the peer.
        case use
        /// A user wants to meet the peer, stranger or not.
        case invite
        /// Like `invite`, but it waits out refusals, and lets the peer in only while it lasts.
        case pair
    }

    package let peer: Peer
    private let number: Int

    /// `onRefusal` is called if the peer will not have us, or we will not have it.
    package init(
        _ peer: Peer, for purpose: Purpose, invitation: Invitation? = nil,
        onRefusal: @escaping (ReachFailure) -> Void = { _ in }
    ) {
        self.peer = peer
        number = peer.addDemand(.init(purpose: purpose, invitation: invitation, onRefusal: onRefusal))
    }

    deinit { peer.removeDemand(number) }
}

/// The demands for one peer.
struct Demands {
    struct Entry {
        let purpose: Demand.Purpose
        let invitation: Invitation?
        let onRefusal: (ReachFailure) -> Void
    }

    private(set) var entries: [Int: Entry] = [:]
    private var counts: [Demand.Purpose: Int] = [:]
    private var lastNumber = 0

    func count(for purpose: Demand.Purpose) -> Int { counts[purpose, default: 0] }

    mutating func add(_ entry: Entry) -> Int {
        lastNumber += 1
        entries[lastNumber] = entry
        counts[entry.purpose, default: 0] += 1
        return lastNumber
    }

    mutating func remove(_ number: Int) -> Entry? {
        guard let entry = entries.removeValue(forKey: number) else { return nil }
        counts[entry.purpose, default: 0] -= 1
        return entry
    }
}

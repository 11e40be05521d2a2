import Links
import Mesh
import Model
import Runtime
import Session
import Store

/// The peers that a published message goes to. Topics that have the same ones share one of these, as a rule.
package final class Subscribers {
    package let ids: [PeerID]

    fileprivate init(_ ids: [PeerID]) { self.ids = ids }
}

package final class PublishingService: Service {
    /// How a message is published.
    package struct Manner: Hashable {
        let delivery: Delivery
        let isQueued: Bool
        let allowsGuests: Bool

        package init(delivery: Delivery, isQueued: Bool, allowsGuests: Bool) {
            self.delivery = delivery
            self.isQueued = isQueued
            self.allowsGuests = allowsGuests
        }
    }

    private struct Query: Hashable {
        let topic: Topic
        let manner: Manner
    }

    /// Past this many, the answers that are kept are worked out anew.
    private static let maxAnswers = 4096

    package let channelKinds = [Channel.Kind.filters]
    /// Something has been published since the daemon started.
    package private(set) var hasPublished = false
    /// Asked after `interestsChanged`.
    package var interests: () -> [Interest] = { [] }

    private let localPeer: LocalPeer
    private let roster: Roster
    private let own: OwnFilters
    private let others: PeerFilters
    private var ownListening: Listening?
    private var answers: [Query: Subscribers] = [:]
    private var distinctAnswers: [[PeerID]: Subscribers] = [:]
    private var areInterestsStale = false
    private lazy var announcement = CoalescedTask(loop: localPeer.runtime.loop) { [weak self] in
        self?.refreshInterests()
    }

    package init(localPeer: LocalPeer, roster: Roster, storage: Storage) throws(StoreError) {
        self.localPeer = localPeer
        self.roster = roster
        own = OwnFilters(loop: localPeer.runtime.loop, roster: roster)
        others = try PeerFilters(loop: localPeer.runtime.loop, storage: storage)
        others.onChange = { [weak self] in self?.forgetAnswers() }
    }

    /// A subscription or a cursor here has come, changed or gone.
    package func interestsChanged() {
        areInterestsStale = true
        announcement.schedule()
    }

    package func subscribers(to topic: Topic, _ manner: Manner) -> Subscribers {
        hasPublished = true
        refreshInterests()
        let query = Query(topic: topic, manner: manner)
        if let answer = answers[query] { return answer }
        if answers.count >= Self.maxAnswers { forgetAnswers() }
        let listening = ownListening ?? Listening(own.filters(forOwnID: localPeer.id))
        ownListening = listening
        let peers = others.peers.compactMap { roster.peers[$0] }.filter {
            isSubscriber($0, to: topic, manner)
        }
        let ids =
            peers.sortedByName().map(\.id)
            + (Self.matches(topic, listening, by: manner.delivery) ? [localPeer.id] : [])
        let answer = distinctAnswers[ids] ?? Subscribers(ids)
        distinctAnswers[ids] = answer
        answers[query] = answer
        return answer
    }

    package func forget(_ peer: PeerID) { others.forget(peer) }

    package func accept(_ channel: Channel, from peer: Peer) { others.accept(channel, from: peer) }

    package func handle(_ event: PeerEvent, of peer: Peer) {
        guard !peer.isOwn else { return }
        own.handle(event, of: peer)
        others.handle(event, of: peer)
        if case .changed = event { forgetAnswers() }
    }

    package func handle(_ event: LifecycleEvent) { if case .identityChanged = event { interestsChanged() } }

    private func isSubscriber(_ peer: Peer, to topic: Topic, _ manner: Manner) -> Bool {
        guard peer.may(.read(isForGuests: manner.allowsGuests), on: topic.text) == .allowed else {
            return false
        }
        let listening = others.listening(of: peer.id)
        guard manner.delivery == .unreliable ? peer.isConnected : peer.isHere else {
            return manner.isQueued && listening.hasCursor(for: topic)
        }
        return Self.matches(topic, listening, by: manner.delivery)
    }

    private static func matches(_ topic: Topic, _ listening: Listening, by delivery: Delivery) -> Bool {
        listening.hasSubscription(for: topic) || (delivery == .stored && listening.hasCursor(for: topic))
    }

    private func refreshInterests() {
        guard areInterestsStale else { return }
        areInterestsStale = false
        own.replace(with: interests())
        ownListening = nil
        forgetAnswers()
    }

    private func forgetAnswers() {
        guard !answers.isEmpty else { return }
        answers = [:]
        distinctAnswers = [:]
    }
}

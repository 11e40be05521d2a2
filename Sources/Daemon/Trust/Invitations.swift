import ControlProtocol
import Linux
import Model
import Security
import Session
import Systemd

/// Strangers' links that wait for a user's answer. Nothing on such a link is acted on.
final class Invitations {
    private static let maxWaiting = 64
    private static let maxWaitingPerAddress = 16
    /// The inviter has its own timeout; this is for one that has none.
    private static let longestWait = Duration.seconds(3600)

    enum Outcome: String { case accepted, declined, withdrawn }

    final class Entry: LinkDelegate {
        let id: String
        let greeted: GreetedLink
        let fields: JSONObject
        fileprivate var expiry: Timer?
        fileprivate var onWithdrawal: (() -> Void)?

        fileprivate init(id: String, greeted: GreetedLink, fields: JSONObject) {
            (self.id, self.greeted, self.fields) = (id, greeted, fields)
        }

        var subject: EventHub.Subject { .init(id: greeted.peer, isTrusted: false) }

        var summary: JSONObject {
            ["id": id, "kind": "invitation", "from": greeted.peer, "name": greeted.hello.profile.name]
        }

        func link(_ link: Link, received frame: Frame) { if case .close = frame { onWithdrawal?() } }
        func link(_ link: Link, failed failure: LinkFailure) { onWithdrawal?() }
    }

    /// Takes a link whose invitation has been accepted. Set by `Admission`.
    var admit: (GreetedLink) -> Void = { _ in }
    private(set) var waiting: [Entry] = []

    private let node: Node
    private let roster: Roster
    /// Reading certificates costs far more than sending them.
    private var allowance = TokenBucket(perSecond: 50, burst: .seconds(10))

    init(node: Node, roster: Roster) { (self.node, self.roster) = (node, roster) }

    func hold(_ greeted: GreetedLink) {
        if let earlier = waiting.first(where: { $0.greeted.peer == greeted.peer }) {
            end(earlier, .withdrawn)
        }
        let source = greeted.link.remote.source
        guard waiting.count < Self.maxWaiting,
            waiting.count(where: { $0.greeted.link.remote.source == source }) < Self.maxWaitingPerAddress
        else { return greeted.link.close(reason: .busy) }
        let id = node.newPendingID()
        let fields = describe(
            greeted.intent.invitation ?? Invitation(), id: id, from: greeted.peer,
            name: greeted.hello.profile.name)
        let entry = Entry(id: id, greeted: greeted, fields: fields.appending(["pending": true]))
        entry.onWithdrawal = { [unowned self, unowned entry] in end(entry, .withdrawn) }
        entry.expiry = Timer(on: node.loop) { [unowned entry] in entry.onWithdrawal?() }
        entry.expiry?.fire(after: Self.longestWait)
        greeted.link.delegate = entry
        greeted.link.send(.waiting)
        waiting.append(entry)
        node.log(
            .info, "\(greeted.hello.profile.name) (\(greeted.peer.short)) invites us; see `peerctl pending`")
        node.events.publish(.invitation, about: entry.subject, entry.fields)
    }

    /// Passes on the context of an invitation that needed no answer.
    func announce(_ invitation: Invitation, from peer: Peer, name: DisplayName?) {
        guard let name, peer.isTrusted || allowance.readyAt <= node.now else { return }
        allowance.spend(1, now: node.now)
        node.events.publish(
            .invitation, about: peer.subject,
            describe(invitation, id: node.newPendingID(), from: peer.id, name: name).appending([
                "pending": false
            ]))
    }

    func end(_ entry: Entry, _ outcome: Outcome) {
        guard waiting.contains(where: { $0 === entry }) else { return }
        waiting.removeAll { $0 === entry }
        node.loop.afterThisEvent { withExtendedLifetime(entry) {} }
        entry.expiry?.fire(at: nil)
        let greeted = entry.greeted
        node.events.publish(
            .invitationEnded, about: entry.subject,
            entry.summary.appending(["outcome": outcome.rawValue]))
        guard outcome == .accepted else {
            return greeted.link.close(reason: outcome == .declined ? .declined : .cancelled)
        }
        let peer = roster.peer(greeted.peer)
        peer.admittedRun = greeted.hello.run
        if peer.run == greeted.hello.run { greeted.link.close(reason: .cancelled) } else { admit(greeted) }
    }

    private func describe(_ invitation: Invitation, id: String, from peer: PeerID, name: DisplayName)
        -> JSONObject
    {
        var fields: JSONObject = ["id": id, "kind": "invitation", "from": peer, "name": name]
        fields.appendBytes(invitation.context, as: "context", room: 2 * Limits.contextBytes)
        return fields.appending([
            "certificates": CertificateChain.pem(of: invitation.certificates, from: peer),
            "time": SystemClock.timestamp,
        ])
    }
}

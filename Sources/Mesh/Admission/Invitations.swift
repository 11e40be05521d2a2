import Links
import Model
import Runtime
import Security
import Session

/// Strangers' links that wait for a user's answer. Nothing on such a link is acted on.
package final class Invitations {
    package struct Notice {
        package let id: String
        package let from: Subject
        package let name: DisplayName
        package let context: [UInt8]
        /// In PEM.
        package let certificates: [String]
        package let time: Timestamp
        /// False if it needed no answer.
        package let isPending: Bool

        fileprivate init(
            _ invitation: Invitation, from: Subject, name: DisplayName, isPending: Bool, loop: any EventLoop
        ) {
            self.from = from
            self.name = name
            self.isPending = isPending
            id = loop.randomPendingID()
            context = invitation.context
            certificates = CertificateChain.pem(of: invitation.certificates, from: from.id)
            time = loop.date
        }
    }

    package enum Event {
        case received(Notice)
        case ended(Notice, InvitationOutcome)
    }

    package final class Entry: LinkDelegate {
        package let notice: Notice
        let link: AuthenticatedLink
        fileprivate var expiry: Timer?
        private weak var invitations: Invitations?

        fileprivate init(_ notice: Notice, link: AuthenticatedLink, in invitations: Invitations) {
            self.notice = notice
            self.link = link
            self.invitations = invitations
        }

        package func link(_ link: Link, received frame: Frame) { if case .close = frame { withdraw() } }
        package func link(_ link: Link, failed failure: LinkFailure) { withdraw() }
        fileprivate func withdraw() { invitations?.end(self, .withdrawn) }
    }

    private static let maxWaiting = 64
    private static let maxWaitingPerAddress = 16
    /// The inviter has its own timeout, and this is for one that has none.
    private static let longestWait = Duration.seconds(3600)

    package var onEvent: ((Event) -> Void)?
    package private(set) var waiting: [Entry] = []
    /// Takes a link whose invitation has been accepted.
    var onAccept: ((AuthenticatedLink) -> Void)?

    private let loop: any EventLoop
    private let roster: Roster
    /// Reading certificates costs far more than sending them.
    private var allowance = TokenBucket(perSecond: 50, burst: .seconds(10))

    init(loop: any EventLoop, roster: Roster) {
        self.loop = loop
        self.roster = roster
    }

    package func end(_ entry: Entry, _ outcome: InvitationOutcome) {
        guard waiting.contains(where: { $0 === entry }) else { return }
        waiting.removeAll { $0 === entry }
        entry.expiry = nil
        onEvent?(.ended(entry.notice, outcome))
        let link = entry.link
        guard outcome == .accepted else {
            return link.link.close(reason: outcome == .declined ? .declined : .cancelled)
        }
        let peer = roster.peer(link.peer)
        peer.admittedRun = link.hello.run
        if peer.run == link.hello.run { link.link.close(reason: .cancelled) } else { onAccept?(link) }
    }

    func hold(_ link: AuthenticatedLink) {
        if let earlier = waiting.first(where: { $0.link.peer == link.peer }) { end(earlier, .withdrawn) }
        let source = link.link.remote.source
        guard waiting.count < Self.maxWaiting,
            waiting.count(where: { $0.link.link.remote.source == source }) < Self.maxWaitingPerAddress
        else { return link.link.close(reason: .busy) }
        let notice = Notice(
            link.intent.invitation ?? Invitation(), from: Subject(id: link.peer, standing: .guest),
            name: link.hello.profile.name, isPending: true, loop: loop)
        let entry = Entry(notice, link: link, in: self)
        entry.expiry = Timer(on: loop) { [weak entry] in entry?.withdraw() }
        entry.expiry?.fire(after: Self.longestWait)
        link.link.delegate = entry
        link.link.send(.waiting)
        waiting.append(entry)
        onEvent?(.received(notice))
    }

    /// Passes on the context of an invitation that needed no answer.
    func announce(_ invitation: Invitation, from peer: Peer, name: DisplayName?) {
        guard let name, !peer.quota.isMetered || allowance.readyAt <= loop.now else { return }
        if peer.quota.isMetered { allowance.spend(1, now: loop.now) }
        onEvent?(.received(Notice(invitation, from: peer.subject, name: name, isPending: false, loop: loop)))
    }
}

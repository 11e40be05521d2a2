import Links
import Mesh
import Model
import Runtime
import Security
import Session

/// A newcomer that was refused because of its token.
package struct RefusedEnrolment {
    package let newcomer: PeerLabel
    package let reason: PeerError.Name
    let time: Instant
}

/// The administrator's side of enrolments. It shows the fleet's key, checks the token, and signs
/// the newcomer's record.
final class Registrar {
    /// Anyone can ask. Past this, the oldest from the address that has most gives way.
    private static let maxLinks = 256
    private static let partBytes = 60 << 10
    /// Past this, the oldest is no longer shown.
    private static let maxRefusals = 64
    private static let tokenReasons: [PeerError.Name] = [
        .tokenWithdrawn, .tokenUsedUp, .tokenExpired, .tokenUnknown, .notTrusted,
    ]
    /// How long a refusal is shown if its newcomer is not in sight.
    private static let refusalLife = Duration.seconds(600)

    private let keeper: Keeper
    private let administration: Administration
    private let roster: Roster
    private let runtime: Runtime
    /// Oldest first.
    private var links: [EnrolmentLink] = []
    /// Each newcomer's latest, oldest first.
    private var refusals: [RefusedEnrolment] = []
    private var refusalLog = TokenBucket(perSecond: 1, burst: .seconds(20))

    init(keeper: Keeper, administration: Administration, roster: Roster, runtime: Runtime) {
        self.keeper = keeper
        self.administration = administration
        self.roster = roster
        self.runtime = runtime
    }

    var currentRefusals: [RefusedEnrolment] {
        refusals.filter { refusal in
            let id = refusal.newcomer.id
            guard let directory = keeper.state?.directory, directory.members[id] == nil,
                roster.subject(of: id).standing != .blocked
            else { return false }
            return roster.active[id] != nil || runtime.now - refusal.time < Self.refusalLife
        }
    }

    func take(_ authenticated: AuthenticatedLink) -> Bool {
        guard let key = keeper.signingKey,
            let link = EnrolmentLink(authenticated, roster: roster, loop: runtime.loop)
        else { return false }
        if links.count == Self.maxLinks {
            let bySource = Dictionary(grouping: links, by: \.link.link.remote.source)
            bySource.values.max { $0.count < $1.count }?.first?.close(.busy)
        }
        links.append(link)
        link.onEnd = { [weak self, weak link] _ in self?.links.removeAll { $0 === link } }
        link.onStep = { [weak self, weak link] step in
            guard let link, case .tokenProof(let token, let proof) = step else { return }
            link.onStep = nil
            self?.enrol(
                on: link, token: token, isProved: token.map { link.binding.shows(key.token($0), by: proof) })
        }
        link.send(.fleetProof(publicKey: key.publicKey, signature: link.binding.proof(ofFleetKey: key)))
        return true
    }

    func closeAll() { for link in links { link.close(.stopping) } }

    private func enrol(on link: EnrolmentLink, token: JoinToken.ID?, isProved: Bool?) {
        guard isProved != false else { return refuse(link, .tokenUnknown) }
        let newcomer = link.link
        let wasMember = keeper.state?.directory.members[newcomer.peer] != nil
        administration.enrol(newcomer.peer, name: newcomer.hello.profile.name, token: token) {
            [self] result in
            switch result {
            case .success(let reason?): refuse(link, reason)
            case .failure(.tooManyMembers), .failure(.tooManyRecords): refuse(link, .fleetFull)
            case .failure(.records): refuse(link, .storageFailed)
            case .failure: refuse(link, .busy)
            case .success(nil):
                if !wasMember, let token, let name = roster.name(of: newcomer.peer) {
                    runtime.log(.info, "enrolled \(name) (\(newcomer.peer)) with the token \(token)")
                }
                welcome(on: link)
            }
        }
    }

    /// The newcomer closes the link once it has stored them.
    private func welcome(on link: EnrolmentLink) {
        for record in keeper.firstRecords(for: link.link.peer) {
            for start in stride(from: 0, to: record.count, by: Self.partBytes) {
                let part = record.dropFirst(start).prefix(Self.partBytes)
                link.send(.record(Array(part), isWhole: part.endIndex == record.endIndex))
            }
        }
        link.send(.done)
    }

    private func refuse(_ link: EnrolmentLink, _ reason: PeerError.Name) {
        if Self.tokenReasons.contains(reason) {
            refusals.removeAll { $0.newcomer.id == link.link.peer }
            refusals.append(RefusedEnrolment(newcomer: link.link.label, reason: reason, time: runtime.now))
            if refusals.count > Self.maxRefusals { refusals.removeFirst() }
        }
        if refusalLog.readyAt <= runtime.now {
            refusalLog.spend(1, now: runtime.now)
            runtime.log(.warning, "refused to enrol \(link.link.label): \(reason.text)")
        }
        link.close(reason)
    }
}

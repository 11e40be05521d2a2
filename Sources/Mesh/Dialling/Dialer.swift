import Links
import Model
import Runtime
import Session

/// What went wrong last at one address.
package struct DialFailure {
    package let address: LinkAddress
    package let cause: LinkFailure
    /// The carrier had connected.
    package let hadConnected: Bool
}

/// Dials one peer's addresses for as long as a link is wanted.
final class Dialer {
    private struct Attempt {
        let handshake: Handshake
        let slot: DialQueue.Slot?
    }

    /// As many as a plan has addresses.
    private static let maxFailures = 32

    /// Its key in the queue.
    let number: Int
    var onAuthenticated: ((AuthenticatedLink) -> Void)?
    var onFailure: ((LinkFailure, Intent) -> Void)?
    var onWait: (() -> Void)?
    /// Asked as each hello goes out.
    var chooseIntent = { Intent() }
    var plan = DialPlan<LinkAddress>()
    /// Oldest first, until a link is made.
    private(set) var failures: [DialFailure] = []
    /// The key behind the last failure, if TLS got that far.
    private(set) var lastProved: PeerID?

    private let id: PeerID?
    private let localPeer: LocalPeer
    private let runtime: Runtime
    private let queue: DialQueue
    private var urgency: DialUrgency?
    private var attempts: [LinkAddress: Attempt] = [:]
    private lazy var timer = Timer(on: runtime.loop) { [weak self] in self?.advance() }

    /// With no `id`, any key will do.
    init(expecting id: PeerID?, localPeer: LocalPeer, queue: DialQueue) {
        self.id = id
        self.localPeer = localPeer
        self.queue = queue
        runtime = localPeer.runtime
        number = queue.nextNumber()
    }

    deinit { queue.leave(self) }

    /// The other side's user is being asked.
    var isAwaitingAnswer: Bool { attempts.values.contains(where: \.handshake.isWaiting) }

    func forgetFailures() { failures = [] }

    /// Nil stops dialling, though an attempt that has sent its hello is seen through.
    func want(_ urgency: DialUrgency?) {
        if urgency != .background {
            queue.leave(self)
        } else if self.urgency != .background, let id {
            queue.enter(self, isOurTurn: localPeer.id.dialsFirst(id))
        }
        if self.urgency == .background, urgency != .background { plan.hurry(now: runtime.now) }
        self.urgency = urgency
        if urgency == nil { abandon { !$0.hasSentHello } }
        advance()
    }

    func abandon(where isChosen: (Handshake) -> Bool = { _ in true }) {
        for (address, attempt) in attempts where isChosen(attempt.handshake) {
            attempts[address] = nil
            plan.finished(address, .abandoned, now: runtime.now)
        }
    }

    /// Starts whatever is due.
    func advance() {
        guard let urgency, !attempts.values.contains(where: \.handshake.hasSentHello) else {
            return timer.fire(at: nil)
        }
        while self.urgency == urgency, let due = plan.deadline(urgency), due <= runtime.now {
            // A peer's addresses are raced within one slot.
            let slot = urgency == .background ? attempts.values.first?.slot ?? queue.slot(for: self) : nil
            if urgency == .background, slot == nil { return timer.fire(at: nil) }
            guard let address = plan.start(urgency, now: runtime.now) else { break }
            dial(address, in: slot)
        }
        timer.fire(at: self.urgency.flatMap(plan.deadline))
    }

    private func dial(_ address: LinkAddress, in slot: DialQueue.Slot?) {
        do {
            let handshake = try Handshake(dialling: address, expecting: id, from: localPeer) { [weak self] in
                self?.finished(address, $0)
            }
            handshake.onWait = onWait
            handshake.onConnect = { [weak self] in
                guard let self else { return }
                slot?.connected()
                plan.answered(now: runtime.now, urgency ?? .background)
            }
            // One hello goes at a time, so that the peer never chooses a link that we are about to drop.
            handshake.chooseIntent = { [weak self] in
                self?.abandon { $0.link.remote != address }
                return self?.chooseIntent() ?? Intent()
            }
            attempts[address] = Attempt(handshake: handshake, slot: slot)
        } catch {
            failed(address, LinkFailure(error), in: nil)
        }
    }

    private func finished(_ address: LinkAddress, _ result: Result<AuthenticatedLink, LinkFailure>) {
        let handshake = attempts.removeValue(forKey: address)?.handshake
        lastProved = handshake?.peer
        switch result {
        case .success(let link):
            plan.finished(address, .connected, now: runtime.now)
            forgetFailures()
            onAuthenticated?(link)
        case .failure(let failure): failed(address, failure, in: handshake)
        }
        advance()
    }

    private func failed(_ address: LinkAddress, _ failure: LinkFailure, in handshake: Handshake?) {
        runtime.log(
            .debug,
            "cannot reach \(id?.short ?? "the peer") at \(localPeer.text(address)): \(failure)")
        var outcome = DialOutcome.failed
        if case .wrongKey = failure { outcome = .wrongKey }
        plan.finished(address, outcome, now: runtime.now)
        failures = failures.filter { $0.address != address }.suffix(Self.maxFailures - 1)
        failures.append(
            DialFailure(address: address, cause: failure, hadConnected: handshake?.hasConnected == true))
        onFailure?(failure, handshake?.intent ?? Intent())
    }
}

extension PeerID {
    /// True for one side of each pair, and for about half of any one peer's pairs.
    fileprivate func dialsFirst(_ other: PeerID) -> Bool {
        (self < other) == (bytes[Self.byteCount - 1] & 1 == other.bytes[Self.byteCount - 1] & 1)
    }
}

import Model
import Session
import Systemd

/// Dials one peer's addresses for as long as a link is wanted.
final class Dialer {
    struct Failure {
        let address: LinkAddress
        let cause: LinkFailure
        /// The carrier had connected.
        let wasAnswered: Bool
    }

    private struct Attempt {
        let greeting: Greeting
        let slot: DialQueue.Slot?
    }

    /// As many as a plan has addresses.
    private static let maxFailures = 32

    var onGreeted: ((GreetedLink) -> Void)?
    var onFailure: ((LinkFailure, Intent) -> Void)?
    var onWait: (() -> Void)?
    /// Asked as each hello goes out.
    var intent = { Intent() }
    var plan = DialPlan<LinkAddress>()
    /// What went wrong last at each address, oldest first, until a link is made.
    private(set) var failures: [Failure] = []

    /// The key behind the last failure, if TLS got that far.
    private(set) var lastProved: PeerID?

    private let id: PeerID?
    private let node: Node
    private var urgency: DialUrgency?
    private var attempts: [LinkAddress: Attempt] = [:]
    private lazy var timer = Timer(on: node.loop) { [unowned self] in advance() }

    /// With no `id`, any key will do.
    init(expecting id: PeerID?, node: Node) { (self.id, self.node) = (id, node) }

    deinit { node.dialQueue.leave(self) }

    var isAwaitingAnswer: Bool { attempts.values.contains(where: \.greeting.isWaiting) }

    var lastFailure: Failure? { failures.last }

    func forgetFailures() { failures = [] }

    /// Nil stops dialling, though an attempt that has sent its hello is seen through.
    func want(_ urgency: DialUrgency?) {
        if urgency != .background {
            node.dialQueue.leave(self)
        } else if self.urgency != .background, let id {
            node.dialQueue.enter(self, isOurTurn: node.id.dialsFirst(id))
        }
        if self.urgency == .background, urgency != .background { plan.hurry(now: node.now) }
        self.urgency = urgency
        if urgency == nil { abandon { !$0.hasGreeted } }
        advance()
    }

    func abandon(where isChosen: (Greeting) -> Bool = { _ in true }) {
        for (address, attempt) in attempts where isChosen(attempt.greeting) {
            attempts[address] = nil
            plan.finished(address, .abandoned, now: node.now)
        }
    }

    /// Starts whatever is due.
    func advance() {
        guard let urgency, !attempts.values.contains(where: \.greeting.hasGreeted) else {
            return timer.fire(at: nil)
        }
        while self.urgency == urgency, let due = plan.deadline(urgency), due <= node.now {
            // A peer's addresses are raced within one slot.
            let slot =
                urgency == .background ? attempts.values.first?.slot ?? node.dialQueue.slot(for: self) : nil
            if urgency == .background, slot == nil { return timer.fire(at: nil) }
            guard let address = plan.start(urgency, now: node.now) else { break }
            dial(address, in: slot)
        }
        timer.fire(at: self.urgency.flatMap(plan.deadline))
    }

    private func dial(_ address: LinkAddress, in slot: DialQueue.Slot?) {
        do {
            let greeting = try Greeting(dialling: address, expecting: id, node: node) {
                [unowned self] result in
                let greeting = attempts.removeValue(forKey: address)?.greeting
                lastProved = greeting?.peer
                switch result {
                case .success(let link):
                    plan.finished(address, .connected, now: node.now)
                    forgetFailures()
                    onGreeted?(link)
                case .failure(let failure): failed(address, failure, in: greeting)
                }
                advance()
            }
            greeting.onWait = onWait
            greeting.onAnswer = { [unowned self] in
                slot?.answered()
                plan.answered(now: node.now, urgency ?? .background)
            }
            // One hello at a time, so that the peer never chooses a link that we are about to drop.
            greeting.onGreet = { [unowned self, unowned greeting] in
                abandon { $0 !== greeting }
                return intent()
            }
            attempts[address] = Attempt(greeting: greeting, slot: slot)
        } catch {
            failed(address, LinkFailure(error), in: nil)
        }
    }

    private func failed(_ address: LinkAddress, _ failure: LinkFailure, in greeting: Greeting?) {
        node.log(
            .debug, "cannot reach \(id?.short ?? "the peer") at \(node.text(address)): \(failure)"
        )
        var outcome = DialOutcome.failed
        if case .wrongKey = failure { outcome = .wrongKey }
        plan.finished(address, outcome, now: node.now)
        failures = failures.filter { $0.address != address }.suffix(Self.maxFailures - 1)
        failures.append(Failure(address: address, cause: failure, wasAnswered: greeting?.isAnswered == true))
        onFailure?(failure, greeting?.intent ?? Intent())
    }
}

extension PeerID {
    /// True for one side of each pair, and for about half of any one peer's pairs.
    fileprivate func dialsFirst(_ other: PeerID) -> Bool {
        (self < other) == (bytes[Self.byteCount - 1] & 1 == other.bytes[Self.byteCount - 1] & 1)
    }
}

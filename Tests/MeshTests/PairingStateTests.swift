import Model
import Session
import Testing

@testable import Mesh
@testable import Security

struct PairingStateTests {
    /// One side, and all that it has asked for.
    private struct Side {
        var state = PairingState.awaitingLink
        var unsent: [PairingStep] = []
        var code: String?
        var ending: PairingFailure??

        init(isOutgoing: Bool, secret: UInt8 = 1) {
            let ids = [1, 2].map { PeerID(bytes: Array(repeating: $0, count: 32))! }
            let binding = LinkBinding(
                cipher: .aes128GCM, secret: Array(repeating: secret, count: 32), dialler: ids[0],
                listener: ids[1])
            let link = PairingState.Link(id: 1, binding: binding, isOutgoing: isOutgoing, peerRun: Nonce(7))
            handle(.linkReady(link, nonce: Array(repeating: isOutgoing ? 8 : 9, count: 32)))
        }

        mutating func handle(_ event: PairingState.Event) {
            for action in state.handle(event) {
                switch action {
                case .send(let step): unsent.append(step)
                case .showCode(let shown): code = shown
                case .finish(let failure): ending = .some(failure)
                case .awaitStableLink: break
                }
            }
        }

        mutating func send(to other: inout Side) {
            for step in unsent { other.handle(.received(step, on: 1)) }
            unsent = []
        }
    }

    private func exchange(_ one: inout Side, _ other: inout Side) {
        while !one.unsent.isEmpty || !other.unsent.isEmpty {
            one.send(to: &other)
            other.send(to: &one)
        }
    }

    @Test func bothShowOneCodeAndEndOnlyOnceBothHaveConfirmed() throws {
        var (alice, bob) = (Side(isOutgoing: true), Side(isOutgoing: false))
        exchange(&alice, &bob)
        #expect(alice.code != nil && alice.code == bob.code)
        alice.handle(.userConfirmed)
        exchange(&alice, &bob)
        #expect(alice.ending == .none && bob.ending == .none)
        bob.handle(.userConfirmed)
        exchange(&alice, &bob)
        #expect(alice.ending == .some(nil) && bob.ending == .some(nil))
    }

    @Test func stepsPassedOnFromAnotherLinkGiveNoCode() {
        var (alice, bob) = (Side(isOutgoing: true), Side(isOutgoing: false, secret: 2))
        exchange(&alice, &bob)
        #expect(alice.code == nil && bob.code == nil)
        #expect(alice.ending == .commitmentBroken)
    }

    @Test func aNewLinkAfterTheRevealEndsIt() {
        var (alice, bob) = (Side(isOutgoing: true), Side(isOutgoing: false))
        alice.send(to: &bob)
        bob.handle(.linkActivated(peerRun: Nonce(7)))
        #expect(bob.ending == .linkChanged && bob.unsent.last == .cancel)
    }

    @Test func aConfirmationIsRepeatedOnANewLinkButNotToANewRun() {
        var (alice, bob) = (Side(isOutgoing: true), Side(isOutgoing: false))
        exchange(&alice, &bob)
        alice.handle(.userConfirmed)
        alice.handle(.linkActivated(peerRun: Nonce(7)))
        #expect(alice.unsent == [.confirm, .confirm])
        alice.handle(.linkActivated(peerRun: Nonce(8)))
        #expect(alice.ending == .peerRestarted)
    }
}

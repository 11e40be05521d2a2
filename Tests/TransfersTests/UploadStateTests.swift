import Model
import Testing

@testable import Transfers

struct UploadStateTests {
    /// An upload of 100 bytes with a timeout of 30 s, to a peer that is connected.
    private struct Driver {
        var state = UploadState(size: 100, timeout: .seconds(30))
        var conditions = UploadState.Conditions(now: .zero, isConnected: true, hasRoom: true)
        var mayHaveArrived = false
        var ending: String?

        init() { handle(.started) }

        mutating func handle(_ events: UploadState.Event...) {
            for action in events.flatMap({ state.handle($0, conditions) }) {
                switch action {
                case .noteMayHaveArrived(let value): mayHaveArrived = value
                case .timeOut: ending = "timeout"
                case .finish(let failure): ending = failure?.name.text ?? "done"
                default: break
                }
            }
        }

        /// A session that carries the offer and its answer, and ends 20 s later.
        mutating func failedAttempt(from offset: Int64) {
            handle(.backOffEnded, .replied(.start(at: offset)), .channelReady, .read(bytes: 100))
            state.stall.progressed()
            conditions.now = conditions.now + .seconds(20)
            handle(.channelFailed(.peerUnreachable))
        }
    }

    @Test func sessionsThatCarryOnlyTheOfferDoNotExtendTheWait() {
        var upload = Driver()
        for _ in 0..<2 { upload.failedAttempt(from: 0) }
        #expect(upload.ending == nil)
        upload.failedAttempt(from: 0)
        #expect(upload.ending == "timeout")
    }

    @Test func norDoSessionsInWhichTheAnswerNeverComes() {
        var upload = Driver()
        for _ in 0..<3 {
            #expect(upload.ending == nil)
            upload.handle(.backOffEnded)
            upload.state.stall.progressed()
            upload.conditions.now = upload.conditions.now + .seconds(20)
            upload.handle(.channelFailed(.peerUnreachable))
        }
        #expect(upload.ending == "timeout")
    }

    @Test func sessionsThatEachDeliverALittleDo() {
        var upload = Driver()
        for offset in 0..<20 as Range<Int64> { upload.failedAttempt(from: offset) }
        #expect(upload.ending == nil)
    }

    @Test func linksThatComeAndGoDoNotExtendTheWait() {
        var upload = Driver()
        for _ in 0..<5 {
            upload.conditions.now = upload.conditions.now + .seconds(10)
            upload.handle(.linkActivated)
        }
        #expect(upload.ending == "timeout")
    }

    @Test(arguments: [
        (PeerError.Name.noSpace, false), (.declined, false), (.storageFailed, true), (.peerUnreachable, true),
    ])
    func onlyARefusalShowsThatAWholeFileHasNotArrived(reason: PeerError.Name, mayHaveArrived: Bool) {
        var upload = Driver()
        upload.conditions.hasSentAll = true
        upload.handle(.channelFailed(reason))
        #expect(upload.mayHaveArrived == mayHaveArrived)
    }

    @Test func aMismatchIsTriedOnceMoreIfTheSourceCanBeReadAgain() {
        var upload = Driver()
        upload.handle(.channelFailed(.checksumMismatch))
        #expect(upload.ending == nil)
        upload.handle(.backOffEnded, .channelFailed(.checksumMismatch))
        #expect(upload.ending == "checksum_mismatch")

        var piped = Driver()
        piped.conditions.canRewind = false
        piped.handle(.channelFailed(.checksumMismatch))
        #expect(piped.ending == "interrupted")
    }
}

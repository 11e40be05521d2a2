import ControlProtocol
import Model
import Testing

@testable import CommandLineTool

struct SendWindowTests {
    private let full = CallFailure(PeerError(.noSpace, "the disk is full"))

    /// With line 1 delivered.
    private func opened(isWide: Bool = false) -> SendWindow {
        var window = SendWindow(isWide: isWide)
        window.sent(id: 1, bytes: 1)
        #expect(!window.hasRoom)
        window.answered(id: 1, with: .success([:]))
        _ = window.popDelivered()
        return window
    }

    @Test(arguments: [(0, 512), (64 << 10, 16), (64 << 10 + 1, 1)])
    func linesOnTheirWayAreBounded(bytes: Int, expected: Int) {
        var window = opened()
        var count = 0
        while window.hasRoom, count < 10_000 {
            count += 1
            window.sent(id: count + 1, bytes: bytes)
        }
        #expect(count == expected)
    }

    @Test(arguments: [(0, 131_072), (64 << 10, 256)])
    func aWideWindowIsBoundedToo(bytes: Int, expected: Int) {
        var window = opened(isWide: true)
        var count = 0
        while window.hasRoom, count < 200_000 {
            count += 1
            window.sent(id: count + 1, bytes: bytes)
        }
        #expect(count == expected)
    }

    @Test func aFailureStopsSendingButWaitsForEarlierLines() {
        var window = opened()
        for id in 2...3 { window.sent(id: id, bytes: 1) }
        window.answered(id: 3, with: .failure(full))
        #expect(!window.hasRoom && window.failure == nil)
        window.answered(id: 2, with: .success(["n": 2]))
        #expect(window.popDelivered() == ["n": 2])
        #expect(window.failure?.error == full.error)
        #expect(
            window.report(stoppedBy: full).error.message
                == "line 3: the disk is full (2 lines were delivered)")
    }

    @Test func theReportTellsDeliveredFromDoubtful() {
        var window = opened()
        for id in 2...5 { window.sent(id: id, bytes: 1) }
        let doubt = SendOutcome(peer: nil, name: "bob", status: .unknown)
        window.answered(id: 2, with: .failure(full))
        window.answered(id: 3, with: .success([:]))
        window.answered(id: 4, with: .failure(CallFailure(full.error, outcomes: [doubt])))
        #expect(window.report(stoppedBy: full).details == ["line": 2, "delivered": 2, "unknown": 2])
    }
}

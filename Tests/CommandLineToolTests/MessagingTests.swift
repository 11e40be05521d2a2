import ControlClient
import ControlProtocol
import Model
import Testing

@testable import CommandLineTool

private let bob = String(repeating: "a", count: 52)

struct MessagingTests {
    @Test(arguments: [
        ("send bob hi", #"{"to":["bob"]}"#, false),
        ("send --to bob hi", #"{"to":["bob"]}"#, false),
        ("send --to a --to b hi", #"{"to":["a","b"]}"#, true),
        ("send hi --all --trusted", #"{"all":true,"trusted":true}"#, true),
        ("request --group g uptime", #"{"group":"g"}"#, true),
    ])
    func recipientsBecomeParameters(line: String, params: String, mayBeSeveral: Bool) throws {
        let invocation = try invocation(parse(line))
        #expect(Recipients.parameters(invocation).json.text == params)
        #expect(Recipients.mayBeSeveral(invocation) == mayBeSeveral)
    }

    @Test func aFailedSendToSeveralGivesALineForEach() {
        let outcomes = [
            SendOutcome(peer: PeerID(bob), name: "bob", status: .delivered),
            SendOutcome(peer: nil, name: "e\nve", status: .notSent, error: PeerError(.peerNotFound, "who?")),
        ]
        func lines(_ outcomes: [SendOutcome]) -> [String] {
            Recipients.outcomeLines(for: CallFailure(.invalid(""), outcomes: outcomes))
        }
        #expect(lines(outcomes) == ["bob (aaaaaaaa)  delivered", #"e\nve           not_sent  who?"#])
        #expect(lines([outcomes[1]]).isEmpty)
    }

    @Test(arguments: [
        ("", "", "bob:\n"), ("a", "a\n", "bob: a\n"), ("a\n\nb\n", "a\n\nb\n", "bob: a\nbob:\nbob: b\n"),
        ("a\tb\reve: x", "a\tb\\reve: x\n", "bob: a\tb\\reve: x\n"),
    ])
    func everyLineOfAnAnswerIsEscapedAndNamed(body: String, alone: String, named: String) throws {
        let answer = RequestOutcome {
            $0.name = "bob"
            $0.body = Array(body.utf8)
        }
        for (isNamed, expected) in [(false, alone), (true, named)] {
            var shown: [UInt8] = []
            answer.render(isNamed: isNamed) { shown += $0 }
            #expect(shown == Array(expected.utf8))
        }
    }

    @Test(arguments: [(1, 500), (2, 1000), (7, 32_000), (8, 60_000), (Int.max, 60_000)])
    func thePauseBetweenAttemptsGrowsToAMinute(failures: Int, milliseconds: Int) {
        #expect(EventRunner.pause(afterFailures: failures) == .milliseconds(milliseconds))
    }

    @Test func anEventThatIsNoMessageReachesACommandAsJSON() throws {
        let peer: JSONObject = ["id": bob, "name": "bob", "trusted": false]
        let found: JSONObject = ["type": "peer.found", "peer": peer]
        let input = try CommandInput(DaemonEvent(found))
        #expect(input.body == found.json.line && input.isFromGuest)
        #expect(input.variables["PEERD_FROM"] == bob && input.variables["PEERD_SEQ"] == "")

        let warning = try CommandInput(
            DaemonEvent(["type": "warning", "name": "inbox_full", "message": "full"]))
        #expect(!warning.isFromGuest && warning.variables["PEERD_NAME"] == "")
        #expect(try CommandInput(DaemonEvent(["type": "pairing", "from": bob, "name": "bob"])).isFromGuest)
        #expect(try CommandInput(DaemonEvent(["type": "later", "from": bob])).isFromGuest)
    }
}

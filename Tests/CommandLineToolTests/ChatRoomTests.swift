import ControlProtocol
import Model
import Testing

@testable import CommandLineTool

struct ChatRoomTests {
    @Test func aPeerIsInTheRoomForAsLongAsItsSessionLasts() throws {
        var room = ChatRoom(isTrustedOnly: false)
        let steps: [(name: String?, state: SessionState, news: [String], recipients: Int)] = [
            ("bob", .connecting, [], 0),
            ("bob", .connected, ["bob (aaaaaaaa) joined, as a guest"], 1),
            ("bob", .connected, [], 1),
            ("bob", .connecting, ["bob (aaaaaaaa) is out of reach"], 1),
            ("bob", .connected, ["bob (aaaaaaaa) is back"], 1),
            ("rob", .connected, ["bob (aaaaaaaa) is now called rob"], 1),
            ("rob", .disconnected, ["rob (aaaaaaaa) left"], 0),
            (nil, .disconnected, [], 0),
        ]
        for step in steps {
            #expect(room.update(try roster([step.name], state: step.state)) == step.news)
            #expect(room.recipients.count == step.recipients)
        }
    }

    @Test func losingTrustIsLeavingARoomWithoutGuests() throws {
        var room = ChatRoom(isTrustedOnly: true)
        let guests = try roster(["bob"], state: .connected)
        var trusted = guests
        for id in guests.keys { trusted[id]?.trusted = true }
        #expect(room.update(guests) == [])
        #expect(room.update(trusted) == ["bob (aaaaaaaa) joined"])
        #expect(room.update(guests) == ["bob (aaaaaaaa) left"])
    }

    @Test func aFailureNamesEachPeerThatMayLackTheLine() {
        let error = PeerError(.timeout, "timed out")
        let results = [
            SendOutcome(peer: nil, name: "a", status: .delivered),
            SendOutcome(peer: nil, name: "b", status: .notSent, error: error),
            SendOutcome(peer: nil, name: "c", status: .unknown, error: error),
        ]
        #expect(
            ChatRoom.report(CallFailure(error, outcomes: results), sending: Array("hi".utf8))
                == [#""hi" did not reach b: timed out"#, #""hi" may not have reached c: timed out"#])
    }
}

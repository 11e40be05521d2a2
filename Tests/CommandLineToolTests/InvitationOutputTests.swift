import ControlClient
import ControlProtocol
import Testing

@testable import CommandLineTool

struct InvitationOutputTests {
    @Test(arguments: [
        (
            #""type":"invitation","id":"7","pending":true,"context":"\u001b[2J""#,
            #"b\u202e (aaaaaaaa) invites us, and waits as 7: \x1b[2J"#
        ),
        (
            #""type":"invitation","id":"7","pending":false,"context_base64":"/w==""#,
            #"b\u202e (aaaaaaaa) invites us, and was admitted: \xff"#
        ),
        (
            #""type":"invitation.ended","id":"7","outcome":"withdrawn""#,
            #"the invitation from b\u202e (aaaaaaaa) was withdrawn"#
        ),
        (#""type":"pairing""#, #"b\u202e (aaaaaaaa) wants to pair: run `sudo peerctl pair aaaaaaaa`"#),
    ])
    func eventsReadAsSentences(members: String, line: String) throws {
        let usual = #""kind":"invitation","certificates":[],"time":"2024-05-06T07:08:09.010Z""#
        let json = #"{\#(usual),"from":"\#(String(repeating: "a", count: 52))","name":"b\u202e",\#(members)}"#
        let event = try DaemonEvent(text: json)
        #expect(try EventLine(event, onTerminal: true).text(inColour: false) == line)
    }

    @Test(arguments: [
        ("y", Questioner.Answer.yes), (" YES\r", .yes), ("n", .no), ("No", .no), ("", nil), ("yn", nil),
    ])
    func onlyAClearWordIsAnAnswer(line: String, answer: Questioner.Answer?) {
        #expect(Questioner.Answer(line: line.utf8) == answer)
    }
}

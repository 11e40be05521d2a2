import ControlProtocol
import Model
import Testing

private let bob = String(repeating: "a", count: 52)
private let time = "2024-05-06T07:08:09.010Z"

private func object(_ text: String) throws -> JSONObject {
    try JSONObject(json: JSON(parsing: Array(text.utf8)[...]))
}

struct RecordTests {
    private static let samples: [(any Record.Type, String)] = [
        (
            SendParameters.self,
            #"{"to":["a","b"],"trusted":true,"body":"hi","topic":"t","queue":true,"delivery":"live","key":"k"}"#
        ),
        (SendParameters.self, #"{"group":"g","body_base64":"/w==","ttl":1.5,"timeout":0.25}"#),
        (ReplyParameters.self, #"{"id":"1","exit_status":3,"body":"","error_output":"oops"}"#),
        (StreamOpenParameters.self, #"{"peer":"bob","name":"log","descriptor":true,"confirm":true}"#),
        (SendReply.self, #"{"id":"1","results":[{"peer":null,"name":"x","status":"not_sent"}]}"#),
        (
            ReceivedMessage.self,
            #"{"type":"message","seq":1,"id":"1","from":"\#(bob)","name":"bob","trusted":false,"topic":"","#
                + #""delivery":"stored","body":"a","file":"/a","folder":false,"file_gone":true,"time":"\#(time)"}"#
        ),
        (Pending.self, #"{"id":"1","kind":"invitation","from":"\#(bob)","name":"bob","outcome":"declined"}"#),
        (
            Pending.self,
            #"{"id":"1","kind":"invitation","from":"\#(bob)","name":"bob","context":"hi","certificates":[],"#
                + #""time":"\#(time)","pending":true}"#
        ),
        (
            Pending.self,
            #"{"id":"1","kind":"file","from":"\#(bob)","name":"bob","size":null,"folder":true,"file_name":"a"}"#
        ),
        (BrokenStream.self, #"{"id":"1","error":{"name":"stream_broken","message":"m"},"drained":true}"#),
    ]

    @Test(arguments: samples)
    func aRecordWritesWhatItRead(type: any Record.Type, text: String) throws {
        #expect(try type.init(fields: object(text)).json.text == text)
    }

    @Test func aReplyMayHaveMembersThatALaterDaemonAdds() throws {
        #expect(try Gap(fields: object(#"{"missed":2,"why":"slow"}"#)).json.text == #"{"missed":2}"#)
    }

    @Test(arguments: [
        (SendParameters() as any Record, #"{"body":""}"#),
        (FileSendParameters(), #"{"name":""}"#),
        (ReplyParameters(), #"{"id":"","body":""}"#),
        (StreamEndParameters(), #"{"id":""}"#),
        (RequestListenParameters(), #"{"topic":""}"#),
        (FileListParameters(), "{}"),
        (MessageListParameters(), "{}"),
        (PeerListParameters(), "{}"),
        (SubscribeParameters(), "{}"),
    ])
    func usualValuesAreLeftOut(parameters: any Record, text: String) { #expect(parameters.json.text == text) }

    @Test(arguments: [
        (#"{"body":"","topik":"a"}"#, #"message.send has no parameter "topik"; did you mean "topic"?"#),
        (#"{"all":1,"body":"","x":1}"#, #"message.send has no parameter "x""#),
        (#"{"all":1,"body":""}"#, #""all": expected true or false, not 1"#),
        (#"{"body":"","delivery":"soon"}"#, #""delivery": expected one of stored, live, unreliable"#),
        (#"{"body":"","topic":"*"}"#, #""topic": the topic "*" contains"#),
        (#"{"body":"","ttl":-1}"#, #""ttl": expected a number of seconds"#),
        (#"{"to":"bob"}"#, #"give "body" or "body_base64""#),
        (#"{"body":"","body_base64":""}"#, #"give "body" or "body_base64", not both"#),
        (#"{"body_base64":"!"}"#, #""body_base64" is not valid base64"#),
    ])
    func aRefusalNamesItsCause(text: String, cause: String) throws {
        let given = try object(text)
        do {
            _ = try Methods.messageSend.parameters(from: given)
            Issue.record("it was accepted")
        } catch {
            #expect(error.name == .invalidParams && error.message.hasPrefix(cause))
        }
    }

    @Test func aMissingParameterIsNamed() {
        #expect(throws: PeerError.invalid(#""peer" is missing"#)) {
            try Methods.peerPing.parameters(from: [:])
        }
    }

    @Test func nullAndATimeoutOfZeroMeanTheUsualValue() throws {
        let given = try object(#"{"to":"bob","body":"","topic":null,"timeout":0}"#)
        #expect(try Methods.messageSend.parameters(from: given).json.text == #"{"to":["bob"],"body":""}"#)
    }

    @Test func itemsAreFoundUnderTheirOwnNames() {
        #expect(
            [PeerReply.itemsKey, PeersReply.itemsKey, Page<QueuedMessage>.itemsKey] == [
                "peer", "peers", "messages",
            ])
    }
}

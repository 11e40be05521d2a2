import ControlClient
import ControlProtocol
import Model
import Testing

private let unreadable = PeerError(.systemError, "cannot read the input")
private let outcome = SendOutcome(peer: nil, name: "bob", status: .unknown)
private let lost = CallFailure(PeerError(.interrupted, "the session ended"), outcomes: [outcome])
private let lostForSome = CallFailure(lost.error, outcomes: [outcome, outcome])
private let declined = CallFailure(PeerError(.declined, "no"), outcomes: [outcome])

struct FileSendingTests {
    typealias Step = (event: FileSending.Event, action: FileSending.Action?)

    private static let folder = FileSending(isFolder: true, hasSize: true, sharesConnection: true)
    private static let loneFolder = FileSending(isFolder: true, hasSize: true, sharesConnection: false)
    private static let pipe = FileSending(isFolder: false, hasSize: false, sharesConnection: true)
    private static let retry: Step = (.replied(.failure(lost)), .retry(of: "7"))
    private static let success: Step = (.replied(.success([:])), .succeed([:]))

    private static func final(_ failure: CallFailure, as error: PeerError? = nil) -> Step {
        (.replied(.failure(failure)), .fail(error ?? failure.error, details: failure.details))
    }

    private static let scripts: [String: (start: FileSending, steps: [Step])] = [
        "a folder is sent again": (
            folder, [(.sourceEnded, nil), retry, success, (.sourceFailed(unreadable), nil)]
        ),
        "the fourth attempt is the last": (folder, [retry, retry, retry, final(lost)]),
        "several recipients get no retry": (folder, [final(lostForSome)]),
        "a refusal is final": (folder, [final(declined)]),
        "a pipe's end is confirmed": (pipe, [(.sourceEnded, .confirmEnd), success]),
        "a pipe cannot be read again": (pipe, [final(lost)]),
        "a failed source is the cause, and is not retried":
            (folder, [(.sourceFailed(unreadable), .cutShort), final(lost, as: unreadable)]),
        "a failed pipe is called off": (pipe, [(.sourceFailed(unreadable), .closeConnection(unreadable))]),
        "a connection of its own is closed": (
            loneFolder, [(.sourceFailed(unreadable), .closeConnection(unreadable))]
        ),
    ]

    @Test(arguments: scripts.keys.sorted())
    func eachEventLeadsToItsAction(script name: String) throws {
        let script = try #require(Self.scripts[name])
        var sending = script.start
        for (event, expected) in script.steps {
            let action = sending.handle(event)
            #expect(action == expected, "after \(event)")
        }
    }
}

import ControlClient
import Model
import Testing

private let theirs = PeerError(.streamBroken, "the program there failed")
private let ours = PeerError(.systemError, "the disk is full")
private let closed = PeerError(.disconnected, "the daemon closed the stream")

struct StreamEndingTests {
    typealias Script = [(event: StreamEnding.Event, actions: [StreamEnding.Action])]

    private static let sending: Script = [
        (.sentAll(hasFailed: false), [.shutDownWriting, .call(.end(hasFailed: false))]),
        (.sentAll(hasFailed: false), []), (.answered(.end(hasFailed: false)), []),
    ]
    private static let receiving: Script = [
        (.reachedEndOfFile, [.call(.confirmEndOfFile)]), (.answered(.confirmEndOfFile), [.passOnEnd]),
    ]
    private static let finishing: Script = [
        (.answered(.wait), [.finish]), (.broke(theirs, isDrained: false), []),
    ]

    private static let scripts: [String: Script] = [
        "we end first": sending + receiving + [(.consumedAll, [.call(.wait)])] + finishing,
        "they end first": receiving + [
            (.consumedAll, []),
            (.sentAll(hasFailed: false), [.shutDownWriting, .call(.end(hasFailed: false)), .call(.wait)]),
        ] + finishing,
        "unread bytes are not confirmed": sending + [(.consumedAll, [])],
        "a cancelled call is made again": sending + [(.reachedEndOfFile, [.call(.confirmEndOfFile)])]
            + receiving
            + [(.consumedAll, [.call(.wait)]), (.consumedAll, [.call(.wait)])],
        "an end of file that was a break": [
            (.reachedEndOfFile, [.call(.confirmEndOfFile)]),
            (.broke(theirs, isDrained: false), [.fail(theirs)]),
            (.answered(.confirmEndOfFile), []),
        ],
        "our failure is delivered, and never waited for": receiving + [
            (.consumedAll, []),
            (.sentAll(hasFailed: true), [.shutDownWriting, .call(.end(hasFailed: true))]),
        ],
        "a local fault aborts": [
            (.failedLocally(ours), [.call(.abort), .fail(ours)]), (.failedLocally(ours), []),
        ],
        "a refused call aborts": sending + [(.refused(.wait, theirs), [.call(.abort), .fail(theirs)])],
        "the daemon knows why the socket failed": [
            (.socketFailed(closed), [.call(.findCause)]), (.broke(theirs, isDrained: false), [.fail(theirs)]),
        ],
        "only the last round trip shows that no cause is coming": [
            (.reachedEndOfFile, [.call(.confirmEndOfFile)]), (.socketFailed(closed), [.call(.findCause)]),
            (.answered(.confirmEndOfFile), []), (.refused(.end(hasFailed: false), theirs), []),
            (.answered(.findCause), [.call(.abort), .fail(closed)]),
        ],
        "the peer's last bytes are drained": [
            (.socketFailed(closed), [.call(.findCause)]), (.broke(theirs, isDrained: true), [.drain]),
            (.answered(.findCause), []), (.sentAll(hasFailed: false), []),
            (.reachedEndOfFile, [.fail(theirs)]),
        ],
        "a fault while draining reports the peer's": [
            (.broke(theirs, isDrained: true), [.drain]), (.failedLocally(ours), [.fail(theirs)]),
        ],
    ]

    @Test(arguments: scripts.keys.sorted())
    func eachEventLeadsToItsActions(script: String) throws {
        var ending = StreamEnding()
        for (event, expected) in try #require(Self.scripts[script]) {
            let actions = ending.handle(event)
            #expect(actions == expected, "after \(event)")
        }
    }
}

import ControlClient
import Model
import Testing

struct SocketChoiceTests {
    @Test(arguments: [
        ("/given", ["PEERD_SOCKET": "/set"], "/given"),
        (nil, ["PEERD_SOCKET": "/set", "XDG_RUNTIME_DIR": "/running"], "/set"),
        (nil, ["XDG_RUNTIME_DIR": "/running"], "/running/peerd/peerd.sock"),
        (nil, ["XDG_RUNTIME_DIR": "/idle"], "/run/peerd/peerd.sock"),
        (nil, [:], "/run/peerd/peerd.sock"),
    ])
    func theFirstThatAppliesWins(given: String?, environment: [String: String], path: String) {
        let chosen = SocketPath.choose(
            given: given, environment: { environment[$0] }, exists: { $0.hasPrefix("/running/") })
        #expect(chosen == path)
    }
}

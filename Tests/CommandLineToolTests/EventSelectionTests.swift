import ControlProtocol
import Testing

@testable import CommandLineTool

struct EventSelectionTests {
    @Test(arguments: [
        ("", nil), ("--json --from bob --trusted", nil), ("--count 1", ["message", "gap"]),
        ("--count 1 --json", ["message", "gap"]), ("--raw", ["message", "gap"]),
        ("--topic a", ["message", "gap"]),
        ("--after 0", ["message", "gap"]), ("--count 1 --type peer.*", ["peer.*", "gap"]),
        ("--type gap", ["gap"]), ("--cursor c", ["message", "gap"]), ("-- ls --json", ["message", "gap"]),
    ])
    func optionsDecideWhatIsFollowed(options: String, types: [String]?) throws {
        #expect(try EventSelection(invocation(parse("watch " + options))).types == types)
    }

    @Test(arguments: [
        ("", "message", true), ("", "gap", false), ("--type message", "warning", false),
        ("--type gap", "gap", true), ("--type warn*", "warning", true), ("--type peer.*", "peer.lost", true),
    ])
    func gapsAndWarningsCountOnlyIfAskedFor(options: String, type: String, counts: Bool) throws {
        #expect(
            try EventSelection(invocation(parse("watch --count 1 " + options))).counts(
                EventType(rawValue: type)) == counts)
    }
}

import Model
import Testing

@testable import CommandLineTool

struct ExitStatusTests {
    @Test(arguments: [
        ("invalid_params", 2), ("no_daemon", 3), ("peer_not_found", 4), ("peer_ambiguous", 4),
        ("peer_key_changed", 4), ("timeout", 5), ("declined", 6), ("not_trusted", 6),
        ("permission_denied", 6),
        ("too_large", 1), ("peer_unreachable", 1), ("protocol_error", 1), ("from_a_later_release", 1),
    ])
    func followsTheErrorsName(name: String, status: Int) {
        #expect(Int(ExitStatus(PeerError.Name(name)).rawValue) == status)
    }
}

import ControlClient
import ControlProtocol
import Model

extension Command {
    static let doctor = Command(
        name: "doctor", summary: "Say why peers are missing, and what to do about it",
        details: "It probes the network for about 3 s, and exits 1 if it finds anything wrong.",
        examples: ["peerctl doctor"],
        run: { context in
            let result = try context.call("daemon.doctor")
            let findings: [JSONObject] = try result.member("findings")
            let turnedAway: [TurnedAway] = try result.memberIfPresent("turned_away") ?? []
            let inColour = context.console.usesColour
            do {
                try context.show(result) {
                    let verdict =
                        turnedAway.isEmpty ? "All is well." : "No fault is found, but Admit= keeps peers out."
                    let reports = try findings.map { try lines(for: $0, inColour: inColour) }
                    return (reports.isEmpty ? [verdict] : Array(reports.joined(separator: [""])))
                        + context.console.lines(for: turnedAway)
                }
            } catch is Console.ReaderGone {
                // The exit status is still the verdict.
            }
            if !findings.isEmpty { throw AlreadyReported(status: .failed) }
        })
}

private func lines(for finding: JSONObject, inColour: Bool) throws -> [String] {
    try [
        Cell(finding.member("name"), .yellow).rendered(inColour: inColour),
        "  Cause: " + finding.member("cause", as: String.self).printable,
        "  Fix:   " + finding.member("fix", as: String.self).printable,
    ]
}

import ControlClient
import ControlProtocol
import Model

extension Command {
    static let doctor = Command(
        name: "doctor", summary: "Say why peers are missing, and what to do about it",
        details: "It probes the network for about 3 s, and exits 1 if it finds anything wrong.",
        examples: ["peerctl doctor"],
        run: { context in
            let result = try context.call(Methods.daemonDoctor)
            try ignoringReaderGone {
                try context.show(result) { reply in
                    let verdict =
                        reply.turnedAway.isEmpty
                        ? "All is well." : "No fault is found, but Admit= keeps peers out."
                    let reports = reply.findings.map { lines(for: $0, inColour: context.console.usesColour) }
                    return (reports.isEmpty ? [verdict] : Array(reports.joined(separator: [""])))
                        + context.console.lines(for: reply.turnedAway)
                }
            }
            if try !result.value.findings.isEmpty { throw AlreadyReported(status: .failed) }
        })
}

private func lines(for finding: Warning, inColour: Bool) -> [String] {
    [
        Cell(finding.name, .yellow).rendered(inColour: inColour),
        "  Cause: " + finding.cause.printable,
        "  Fix:   " + finding.fix.printable,
    ]
}

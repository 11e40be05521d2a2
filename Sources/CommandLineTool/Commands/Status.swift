import ControlClient
import ControlProtocol
import Model

extension Command {
    static let status = Command(
        name: "status", summary: "Show this daemon's name, network, inbox and warnings",
        examples: ["peerctl status"],
        run: { context in
            try context.show(context.call(Methods.daemonStatus)) { context.console.table(rows(of: $0)) }
        })

    static let id = Command(
        name: "id", summary: "Print this daemon's full ID",
        details: "Another machine needs it for `peerctl trust`.",
        examples: ["peerctl id"],
        run: { try $0.show($0.call(Methods.daemonID)) { [$0.id.description] } })
}

private func rows(of status: DaemonStatus) -> [[Cell]] {
    func usage(_ bytes: Int, of limit: Int) -> String {
        "\(ByteCount.spoken(bytes)) of \(ByteCount.spoken(limit))"
    }
    let lastMessage = status.inbox.lastSeq > 0 ? ", last message \(status.inbox.lastSeq)" : ""
    var facts: [(String, String)] = [
        ("Name", status.name),
        ("ID", status.id.description),
        ("Service", status.service),
        ("Port", String(status.port)),
        ("Version", status.version),
        ("Advertising", status.switches.isAdvertising ? "yes" : "no"),
        ("Browsing", status.switches.isBrowsing ? "yes" : "no"),
        ("Interfaces", status.interfaces.joined(separator: ", ")),
        ("Peers", "\(status.peers.nearby) nearby, \(status.peers.connected) connected"),
        ("Inbox", usage(status.inbox.bytes, of: status.inbox.limit) + lastMessage),
        ("Outbox", usage(status.outbox.bytes, of: status.outbox.limit)),
    ]
    if status.outbox.files > 0 {
        facts.append(("Queued files", "\(status.outbox.files); see `peerctl transfers`"))
    }
    facts.append(("Mesh keys", status.meshKeys > 0 ? "\(status.meshKeys)" : "none"))
    if let fleet = status.fleet {
        facts.append(
            ("Fleet", "\(fleet.name) (\(fleet.id))" + (fleet.hasSigningKey ? ", with its signing key" : "")))
        facts.append(
            ("Roles", fleet.isMember ? fleet.roles.joined(separator: ", ") : "none, since it is not a member")
        )
    }
    if !status.groups.isEmpty { facts.append(("Groups", status.groups.joined(separator: ", "))) }
    var warnings = status.warnings.map { "\($0.message) (\($0.name))" }
    if let running = ReleaseVersion(status.version), running < Release.version {
        warnings.append(
            "the running daemon is version \(running), but \(Release.version) is installed; restart it, as with "
                + "`sudo systemctl restart peerd`")
    }
    return facts.map { [Cell($0, .bold), Cell(orDash: $1)] } + status.turnedAway.rows
        + warnings.map { [Cell("Warning", .yellow), Cell($0)] }
}

import ControlClient
import ControlProtocol
import Model

extension Command {
    static let status = Command(
        name: "status", summary: "Show this daemon's name, network, inbox and warnings",
        examples: ["peerctl status"],
        run: { context in
            let status = try context.call("daemon.status")
            try context.show(status) { context.console.table(try rows(of: status)) }
        })

    static let id = Command(
        name: "id", summary: "Print this daemon's full ID",
        details: "Another machine needs it for `peerctl trust`.",
        examples: ["peerctl id"],
        run: { context in
            let result = try context.call("daemon.id")
            try context.show(result) { [try result.member("id", as: PeerID.self).description] }
        })
}

private func rows(of status: JSONObject) throws -> [[Cell]] {
    let peers: JSONObject = try status.member("peers")
    let inbox: JSONObject = try status.member("inbox")
    let nearby: Int = try peers.member("nearby")
    let connected: Int = try peers.member("connected")
    let used = ByteCount.spoken(try inbox.member("bytes"))
    let limit = ByteCount.spoken(try inbox.member("limit"))
    let last: Int = try inbox.memberIfPresent("last_seq") ?? 0
    var facts: [(String, String)] = try [
        ("Name", status.member("name")),
        ("ID", status.member("id")),
        ("Service", status.member("service")),
        ("Port", String(status.member("port", as: Int.self))),
        ("Version", status.member("version")),
        ("Advertising", status.member("advertising") ? "yes" : "no"),
        ("Browsing", status.member("browsing") ? "yes" : "no"),
        ("Interfaces", status.member("interfaces", as: [String].self).joined(separator: ", ")),
        ("Peers", "\(nearby) nearby, \(connected) connected"),
        ("Inbox", "\(used) of \(limit)" + (last > 0 ? ", last message \(last)" : "")),
    ]
    if let outbox: JSONObject = try status.memberIfPresent("outbox") {
        let sizes = try ["bytes", "limit"].map { ByteCount.spoken(try outbox.member($0)) }
        facts.append(("Outbox", sizes.joined(separator: " of ")))
        if let files: Int = try outbox.memberIfPresent("files"), files > 0 {
            facts.append(("Queued files", "\(files); see `peerctl transfers`"))
        }
    }
    if let keys: Int = try status.memberIfPresent("mesh_keys") {
        facts.append(("Mesh keys", keys > 0 ? "\(keys)" : "none"))
    }
    if let groups: [String] = try status.memberIfPresent("groups"), !groups.isEmpty {
        facts.append(("Groups", groups.joined(separator: ", ")))
    }
    let warnings: [PeerError] = try status.member("warnings")
    let turnedAway: [TurnedAway] = try status.memberIfPresent("turned_away") ?? []
    return facts.map { [Cell($0, .bold), Cell(orDash: $1)] } + turnedAway.map(\.row)
        + warnings.map { [Cell("Warning", .yellow), Cell("\($0.message) (\($0.name.text))")] }
}

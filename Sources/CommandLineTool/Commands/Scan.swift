import ControlClient
import ControlProtocol
import Model

private let service = Argument(
    name: "SERVICE", kind: .text, count: .optional,
    summary: "Such as photo-share, for both _tcp and _udp, or _ipp._tcp (default: this daemon's)")

extension Command {
    static let scan = Command(
        name: "scan", usage: ["[SERVICE]"], summary: "List everything that advertises a service type",
        details: "It listens for 3 s, or for --timeout. Apple's Multipeer apps are listed too, but peerd "
            + "cannot open sessions with them.",
        arguments: [service],
        examples: ["peerctl scan", "peerctl scan photo-share --timeout 5"],
        run: { context in
            let result = try context.call(
                "discovery.scan", ["service": context.invocation[service]], defaultTimeout: .seconds(3))
            try context.show(result) {
                let instances: [JSONObject] = try result.member("instances")
                if instances.isEmpty { context.console.note("nothing nearby advertises that service type") }
                return context.console.table(
                    heading: ["NAME", "KIND", "TYPE", "ADDRESS", "TXT"], try instances.map(row))
            }
        })
}

private func row(for instance: JSONObject) throws -> [Cell] {
    let addresses: [String] = try instance.member("addresses")
    let port: Int? = try instance.memberIfPresent("port")
    let hostAndPort = try instance.memberIfPresent("host", as: String.self).map { "\($0):\(port ?? 0)" }
    let text = try instance.member("txt", as: JSONObject.self).members.map { member in
        member.key + ((try? String(json: member.value)).map { "=" + $0 } ?? "")
    }
    return try [
        Cell(orDash: instance.member("name", as: String.self)), Cell(instance.member("kind")),
        Cell(instance.member("type")), Cell(orDash: addresses.first ?? hostAndPort),
        Cell(orDash: text.joined(separator: " ")),
    ]
}

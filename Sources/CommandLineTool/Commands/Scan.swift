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
            let result = try context.call(Methods.discoveryScan, defaultTimeout: .seconds(3)) {
                $0.service = context.invocation[service]
            }
            try context.show(result) {
                if $0.instances.isEmpty {
                    context.console.note("nothing nearby advertises that service type")
                }
                return context.console.table(
                    heading: ["NAME", "KIND", "TYPE", "ADDRESS", "TXT"], $0.instances.map(row))
            }
        })
}

private func row(for instance: ScanReply.Instance) -> [Cell] {
    let text = instance.txt.fields.members.map { member in
        member.key + ((try? String(json: member.value)).map { "=" + $0 } ?? "")
    }
    return [
        Cell(orDash: instance.name), Cell(instance.kind.rawValue), Cell(instance.type),
        Cell(orDash: instance.addresses.first ?? "\(instance.host):\(instance.port)"),
        Cell(orDash: text.joined(separator: " ")),
    ]
}

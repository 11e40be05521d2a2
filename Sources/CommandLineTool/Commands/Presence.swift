import ControlClient
import ControlProtocol
import Model

private let setting = Argument(name: "on|off", kind: .onOrOff, summary: "Whether to do so")
private let pairs = Argument(
    name: "KEY=VALUE", kind: .text, count: .any,
    summary: "Up to \(Limits.infoPairBytes) bytes a pair, and \(Limits.infoBytes) in all")
private let clear = Option(name: "clear", summary: "Remove every pair")
private let newName = Argument(
    name: "NAME", kind: .text, summary: "1 to \(Limits.nameBytes) bytes, with no control characters")
private let untilRestart = "It lasts until the daemon restarts or its configured value changes."
private let acrossRestarts = "The change survives restarts, until the configured value changes."

/// How this daemon appears to others, and whether it looks for them.
extension Command {
    static let advertise = Command(
        name: "advertise", usage: ["on|off"], summary: "Let other peers find this one, or stop",
        details: "Open sessions go on. \(untilRestart)",
        arguments: [setting],
        examples: ["peerctl advertise off"],
        run: { try flip(Methods.daemonAdvertise, \.isAdvertising, named: "advertising", in: $0) })

    static let browse = Command(
        name: "browse", usage: ["on|off"], summary: "Look for other peers, or stop",
        details: "Open sessions go on. \(untilRestart)",
        arguments: [setting],
        examples: ["peerctl browse on"],
        run: { try flip(Methods.daemonBrowse, \.isBrowsing, named: "browsing", in: $0) })

    static let info = Command(
        name: "info", usage: ["", "KEY=VALUE...", "--clear"],
        summary: "Show or replace the discovery info that this peer advertises",
        details: "The pairs given replace all earlier ones. Anyone on the network can read them. "
            + acrossRestarts,
        arguments: [pairs], options: [clear],
        examples: ["peerctl info", "peerctl info role=camera floor=2"],
        check: { invocation in
            if invocation.has(clear), invocation[pairs] != nil {
                throw invocation.command.misuse("give pairs or --clear, not both")
            }
        },
        run: { context in
            let texts = context.invocation.words(of: pairs).map { String(decoding: $0, as: UTF8.self) }
            let replaces = !texts.isEmpty || context.invocation.has(clear)
            let info = try DiscoveryInfo(texts.map(DiscoveryInfo.Pair.init))
            let result = try context.call(Methods.daemonInfo) { $0.info = replaces ? info : nil }
            try context.show(result) { $0.info.pairs.map(\.text.printable) }
        })

    static let rename = Command(
        name: "rename", usage: ["NAME"], summary: "Change this peer's display name",
        details: "Its ID stays. \(acrossRestarts) \(needsPrivilege)",
        arguments: [newName],
        examples: ["peerctl rename kitchen"],
        run: { context in
            let name = DisplayName(unchecked: context.invocation.text(of: newName))
            let result = try context.call(Methods.daemonRename) { $0.name = name }
            try context.show(result) { ["this peer is now \($0.id.label(name: $0.name))"] }
        })
}

private func flip(
    _ method: Method<SwitchParameters, SwitchesReply>, _ isOn: (SwitchesReply) -> Bool,
    named activity: String, in context: Context
) throws {
    let result = try context.call(method) { $0.isOn = context.invocation[setting] == "on" }
    try context.show(result) { ["\(activity) is \(isOn($0) ? "on" : "off")"] }
}

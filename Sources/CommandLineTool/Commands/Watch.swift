import ControlProtocol
import Linux
import Model
import PeerClient

private let eventType = Option(
    name: "type", value: ("TYPE", .eventType), repetition: .adds,
    summary: "Only events of this type: message, peer.found, peer.changed, peer.lost, peer.state,"
        + " invitation, invitation.ended, pairing, warning, gap, or a prefix such as peer.*")
private let topic = Option.topicFilter(.adds)
private let trusted = Option(name: "trusted", summary: "Only from trusted peers")
private let count = Option(name: "count", value: ("N", .number), summary: "Stop after N events")
private let raw = Option(name: "raw", summary: "Print only each message's body, and a newline")

extension Command {
    static let watch = Command(
        name: "watch", usage: ["[OPTION...]"], summary: "Follow messages and peers as they come",
        details:
            "Without --type it follows everything, or only messages if --count, --raw, --topic or --after"
            + " is given. If --timeout passes first, it exits 5.",
        options: [eventType, topic, .from, trusted, .after, count, raw],
        examples: [
            "peerctl watch", "peerctl watch --raw --count 1 --timeout 1m",
            "peerctl watch --type 'peer.*' --json",
        ],
        check: { invocation in
            if invocation.has(raw), invocation.has(.json) {
                throw invocation.command.misuse("give --raw or --json, not both")
            }
        },
        run: follow)
}

/// Which events `watch` asks for, and which of them bring `--count` nearer.
struct EventSelection {
    private let asked: [String]?

    init(_ invocation: Invocation) {
        let impliesMessages = [count, raw, topic, .after].contains(where: invocation.has)
        asked = invocation.value(of: eventType) ?? (impliesMessages ? ["message"] : nil)
    }

    /// Nil for all. Gaps are always among them, so that nothing is missed in silence.
    var types: [String]? { asked.map { $0.contains("gap") ? $0 : $0 + ["gap"] } }

    func counts(_ type: String) -> Bool {
        guard type == "gap" || type == "warning" else { return true }
        return asked?.contains { $0.hasSuffix("*") ? type.hasPrefix($0.dropLast()) : type == $0 } == true
    }
}

private func follow(_ context: Context) throws {
    let invocation = context.invocation
    let deadline = context.timeout.map { SystemClock.now + $0 }
    let selection = EventSelection(invocation)
    let client = try context.connect()
    let params: JSONObject = [
        "types": selection.types, "topics": invocation[topic], "from": invocation[.from],
        "trusted": invocation.has(trusted) ? true : nil, "after": invocation[.after],
    ]
    _ = try client.call("event.subscribe", params, patience: context.patience)

    let wanted: Int? = invocation.value(of: count)
    var seen = 0
    while seen != wanted {
        if let deadline, SystemClock.now >= deadline {
            let progress = wanted.map { ", with \(seen) of \($0.counting("event"))" } ?? ""
            throw PeerError(.timeout, "timed out after \(context.patience.spoken)\(progress)")
        }
        switch try client.next(until: deadline, orFor: .closed(context.console.output)) {
        case .event(let event):
            try show(event, in: context)
            if selection.counts(try event.member("type")) { seen += 1 }
        case .otherReady: throw Console.ReaderGone()
        case .reply, .timedOut: break
        }
    }
}

private func show(_ event: JSONObject, in context: Context) throws {
    let console = context.console
    if context.wantsJSON {
        try console.print(json: event)
    } else if !context.invocation.has(raw) {
        try console.print(
            EventLine(event, onTerminal: console.isTerminal).timedText(inColour: console.usesColour))
    } else if event["type"] == .string("message") {
        let body = try event.decoded(as: ReceivedMessage.self).body
        try console.write((console.isTerminal ? Array(body.escaped.utf8) : body) + [10])
    } else {
        console.note(try EventLine(event, onTerminal: true).text(inColour: false))
    }
}

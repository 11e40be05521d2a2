import ControlProtocol
import Model

/// The daemon's state in the Prometheus text format.
struct Metrics {
    private typealias Sample = (labels: KeyValuePairs<String, String>, value: any CustomStringConvertible)

    private(set) var text = ""

    init(node: Node, roster: Roster, inbox: InboxService, outbox: OutboxService, relays: Relays) {
        let (peers, counters) = (roster.listed(includingAway: false).map(\.summary), node.counters)
        let identity: KeyValuePairs = [
            "id": node.id.description, "name": node.settings.name.text, "version": Release.version,
        ]
        add("info", "This daemon", [(identity, 1)])
        add(
            "peers", "Listed peers, by the state of their session",
            SessionState.allCases.map { state in
                (["state": state.rawValue], peers.count { $0.state == state })
            })
        add("peers_nearby", "Peers that discovery hears", peers.count(where: \.nearby))
        add(
            "peer_rtt_seconds", "The last round trip to each connected peer",
            peers.compactMap { peer in
                peer.rtt.map { (["peer": peer.id.description, "name": peer.name], $0.inSeconds) }
            })
        add("links_total", "Links that have carried a session", counters.links)
        add("link_sent_bytes_total", "Bytes written to links", counters.bytesSent)
        add("link_received_bytes_total", "Bytes read from links", counters.bytesReceived)
        add(
            "messages_sent_total", "Messages sent, once for each recipient, by outcome",
            SendOutcome.Status.allCases.map { (["status": $0.rawValue], counters.sendOutcomes[$0] ?? 0) })
        add("messages_received_total", "Messages taken from peers", counters.messagesReceived)
        add("relayed_links", "Other peers' links that pass through", relays.circuitCount)
        add("relayed_bytes_total", "Bytes passed on for them", relays.bytesCarried)
        add("route_updates_total", "Routes offered to neighbours, or withdrawn", counters.routeUpdates)
        add("inbox_bytes", "What the inbox holds", inbox.state.bytes)
        add("inbox_limit_bytes", "InboxSize", node.settings.inboxBytes)
        add("outbox_bytes", "What the outbox holds", outbox.bytes)
        let findings = node.health.findings
        add(
            "warnings", "Warnings in force, by name",
            Finding.Kind.allCases.map { kind in (["name": kind.rawValue], findings.count { $0.kind == kind })
            })
    }

    private mutating func add(_ name: String, _ help: String, _ value: some BinaryInteger) {
        add(name, help, [(KeyValuePairs<String, String>(), value)])
    }

    private mutating func add(_ name: String, _ help: String, _ samples: [Sample]) {
        text +=
            "# HELP peerd_\(name) \(help).\n# TYPE peerd_\(name) \(name.hasSuffix("_total") ? "counter" : "gauge")\n"
        for (labels, value) in samples {
            let pairs = labels.map { "\($0)=\"\(Self.escaped($1))\"" }.joined(separator: ",")
            text += "peerd_\(name)\(pairs.isEmpty ? "" : "{\(pairs)}") \(value)\n"
        }
    }

    private static func escaped(_ value: String) -> String {
        value.printable.unicodeScalars.reduce(into: "") {
            $0 += ($1 == "\\" || $1 == "\"" ? "\\" : "") + String($1)
        }
    }
}

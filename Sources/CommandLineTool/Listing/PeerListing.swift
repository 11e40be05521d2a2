import ControlClient
import ControlProtocol
import Model

/// What `list` shows at one moment.
struct PeerListing {
    struct Query {
        let includesAll: Bool
        let pairs: [DiscoveryInfo.Pair]
        let group: String?
        var role: String?
        /// Each gets a column.
        let keys: [String]

        /// It is about the fleet, and so also about the machines that are off.
        var includesAway: Bool { group != nil || role != nil || !keys.isEmpty }

        var whyEmpty: String {
            if !pairs.isEmpty { return "no peers match; `peerctl list --json` shows each peer's info" }
            if let role { return PeerError.nobody(withRole: role).message }
            if let group {
                return "no peer is in the group \(group.quoted); run `peerctl join` on its members"
            }
            let advice = "start peerd on another machine of this network"
            return includesAll || includesAway
                ? "no peers are known yet; \(advice)"
                : "no peers nearby; \(advice), or add --all for those that are away"
        }

        fileprivate func matchesRole(_ peer: PeerSummary) -> Bool {
            role.map { wanted in (peer.roles ?? []).contains { $0.hasSameBytes(as: wanted) } } ?? true
        }

        fileprivate func matches(_ peer: PeerSummary) -> Bool {
            peer.info.contains(all: pairs) && matchesRole(peer)
                && group.map { wanted in peer.groups.contains { $0.hasSameBytes(as: wanted) } } ?? true
        }
    }

    private struct Row {
        let peer: PeerSummary
        let fields: JSONObject
        /// In the order of the query's keys.
        var values: [(value: ValueSummary, fields: JSONObject)?] = []
    }

    private static let valueColumns = 32

    private let query: Query
    private let reply: JSONObject
    private var rows: [Row]
    /// The query's role, if no peer has it.
    private(set) var unknownRole: String?

    init(_ query: Query, on client: Client) throws(CallFailure) {
        self.query = query
        let result = try client.call(Methods.peerList) {
            $0.includesAway = query.includesAll || query.includesAway
        }
        reply = result.fields
        rows = try result.items.map { item throws(CallFailure) in
            Row(peer: try item.value, fields: item.fields)
        }
        if query.includesAway, !query.includesAll {
            let present = Set(try client.call(Methods.peerList).value.peers.map(\.id))
            let writers = try addValues(from: client)
            rows.removeAll {
                !present.contains($0.peer.id) && !$0.peer.trusted && !writers.contains($0.peer.id)
            }
        } else {
            _ = try addValues(from: client)
        }
        if !rows.contains(where: { query.matchesRole($0.peer) }) { unknownRole = query.role }
        rows.removeAll { !query.matches($0.peer) }
    }

    var isEmpty: Bool { rows.isEmpty }

    var fields: JSONObject {
        var fields = reply
        fields[PeersReply.itemsKey] =
            rows.map { row in
                guard !query.keys.isEmpty else { return row.fields }
                var values = JSONObject()
                for case (let value, let fields)? in row.values { values[value.key] = fields.json }
                return row.fields.appending([ValuesReply.itemsKey: values])
            }.json
        return fields
    }

    /// Differs between two listings unless only round trips and the time have changed.
    var essence: [[String]] {
        rows.map { row in
            var peer = row.peer
            peer.rtt = nil
            peer.lastSeen = nil
            return [peer.fields.json.text] + row.values.map { $0?.value.body.escaped ?? "" }
        }
    }

    func lines(on console: Console) -> [String] {
        let hasGroups = rows.contains { !$0.peer.groups.isEmpty }
        let hasRoles = rows.contains { $0.peer.roles?.isEmpty == false }
        var heading = ["NAME", "ID", "STATE", "TRUST", "ADDRESS", "RTT"]
        if hasRoles { heading.append("ROLES") }
        if hasGroups { heading.append("GROUPS") }
        heading += (query.includesAway ? ["SEEN"] : []) + query.keys
        let cells = rows.map { row in
            var cells = Self.cells(for: row.peer)
            if hasRoles { cells.append(Cell(orDash: row.peer.roles?.joined(separator: ","))) }
            if hasGroups { cells.append(Cell(orDash: row.peer.groups.joined(separator: ","))) }
            if query.includesAway { cells.append(Self.lastSeen(row.peer)) }
            return cells + row.values.map { Self.cell(for: $0?.value, onTerminal: console.isTerminal) }
        }
        let turnedAway = query.includesAll ? rows.compactMap(\.peer.turnedAway) : []
        return console.table(heading: heading, cells) + console.lines(for: turnedAway)
    }

    /// A writer that this daemon has never met gets a row too. Returns the writers.
    private mutating func addValues(from client: Client) throws(CallFailure) -> Set<PeerID> {
        guard !query.keys.isEmpty else { return [] }
        let own = try client.call(Methods.daemonID).value.id
        let found = try client.listValues { $0.keys = query.keys }.filter { $0.value.from != own }
        let byWriter = Dictionary(grouping: found, by: \.value.from)
        let known = Set(rows.map(\.peer.id))
        let unmet = byWriter.filter { !known.contains($0.key) }.map { id, values in
            PeerSummary {
                $0.id = id
                $0.name = values[0].value.name
            }
        }
        rows += unmet.sortedByName.map { Row(peer: $0, fields: $0.fields) }
        for index in rows.indices {
            let values = byWriter[rows[index].peer.id] ?? []
            rows[index].values = query.keys.map { key in values.first { $0.value.key.hasSameBytes(as: key) } }
        }
        return Set(byWriter.keys)
    }

    private static func cells(for peer: PeerSummary) -> [Cell] {
        [
            Cell(orDash: peer.name), Cell(peer.id.short), Cell(state: peer.state), standing(of: peer),
            Cell(orDash: peer.addresses.first ?? peer.turnedAway?.address),
            Cell(orDash: peer.rtt?.asRoundTrip),
        ]
    }

    private static func standing(of peer: PeerSummary) -> Cell {
        if peer.blocked { return Cell(peer.isRemoved ? "removed" : "blocked", .yellow) }
        return peer.turnedAway == nil ? Cell(trusted: peer.trusted) : Cell("turned-away", .yellow)
    }

    private static func lastSeen(_ peer: PeerSummary) -> Cell {
        peer.state == .connected || peer.nearby ? Cell("now") : Cell(peer.lastSeen?.local ?? "never", .dim)
    }

    private static func cell(for value: ValueSummary?, onTerminal: Bool) -> Cell {
        guard let body = value?.body else { return Cell(orDash: nil) }
        // A value that was set from a command's output ends in a newline, which would only be noise here.
        let text = BodyPreview.text(of: body.last == 10 ? body.dropLast() : body, onTerminal: onTerminal)
        return Cell(text.isEmpty ? "\"\"" : onTerminal ? text.fitted(to: valueColumns) : text)
    }
}

extension PeerError {
    static func nobody(withRole role: String) -> PeerError {
        PeerError(.peerNotFound, "no other member has the role \(role.quoted); see `peerctl fleet list`")
    }
}

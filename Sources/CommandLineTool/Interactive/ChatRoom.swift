import ControlProtocol
import Model

/// Who is in a chat, and the lines that tell what happens there.
struct ChatRoom {
    let isTrustedOnly: Bool
    /// Peers with a session. One whose link is down stays until its session ends.
    private var members: [PeerID: PeerSummary] = [:]

    init(isTrustedOnly: Bool) { self.isTrustedOnly = isTrustedOnly }

    var recipients: [PeerID] { members.keys.sorted() }

    var attendance: String {
        let labels = members.values.sortedByName.map(\.label)
        return labels.isEmpty ? "nobody else is here yet" : "here: " + labels.joined(separator: ", ")
    }

    /// Returns what has changed, in words.
    mutating func update(_ peers: [PeerID: PeerSummary]) -> [String] {
        let old = members
        members = peers.filter { id, peer in
            (peer.trusted || !isTrustedOnly)
                && (peer.state == .connected || peer.state == .connecting && old[id] != nil)
        }
        var news = old.values.filter { members[$0.id] == nil }.sortedByName.map { "\($0.label) left" }
        for peer in members.values.filter({ old[$0.id] != $0 }).sortedByName {
            guard let was = old[peer.id] else {
                news.append("\(peer.label) joined" + (peer.trusted ? "" : ", as a guest"))
                continue
            }
            if was.name != peer.name { news.append("\(was.label) is now called \(peer.name.printable)") }
            if was.state != peer.state {
                news.append("\(peer.label) is \(peer.state == .connected ? "back" : "out of reach")")
            }
        }
        return news
    }

    /// One line for each recipient that may not have `body`.
    static func report(_ failure: CallFailure, sending body: [UInt8]) -> [String] {
        let excerpt = "\"\(String(decoding: body.prefix(200), as: UTF8.self).fitted(to: 30))\""
        let lines = failure.outcomes.compactMap { outcome in
            outcome.error.map { error in
                let verdict = outcome.status == .unknown ? "may not have reached" : "did not reach"
                return "\(excerpt) \(verdict) \(outcome.label): \(error)"
            }
        }
        return lines.isEmpty ? ["\(excerpt) was not sent: \(failure.error)"] : lines
    }
}

import ControlProtocol
import Model

/// The state of `pick`. The cursor and the choices follow peers, not rows, and a peer that has either
/// stays listed when it leaves, so that a key never lands on someone else.
struct Picker {
    enum Outcome: Equatable {
        case cancelled
        case chose([PeerSummary])
    }

    let limits: ClosedRange<Int>
    private(set) var filter = LineEditor()
    private(set) var present: [PeerID: PeerSummary] = [:]
    /// In the order of choosing.
    private(set) var chosen: [PeerSummary] = []
    private(set) var highlighted: PeerSummary?
    /// Why the last key did nothing.
    private(set) var complaint: String?

    init(limits: ClosedRange<Int>) { self.limits = limits }

    var rows: [PeerSummary] {
        var listed = present
        for peer in chosen + [highlighted].compactMap(\.self) where listed[peer.id] == nil {
            listed[peer.id] = peer
        }
        let wanted = filter.text.lowercased()
        return listed.values.filter { $0.matches(wanted) }.sortedByName
    }

    func isChosen(_ peer: PeerSummary) -> Bool { chosen.contains { $0.id == peer.id } }

    mutating func update(_ peers: [PeerID: PeerSummary]) {
        present = peers
        chosen = chosen.map { peers[$0.id] ?? $0 }
        highlighted = highlighted.map { peers[$0.id] ?? $0 }
        if highlighted?.matches(filter.text.lowercased()) != true { highlighted = rows.first }
    }

    mutating func press(_ key: Key, pageRows: Int) -> Outcome? {
        complaint = nil
        switch key {
        case .escape: return .cancelled
        case .endOfInput where filter.text.isEmpty: return .cancelled
        case .enter: return finish()
        case .text(" "), .tab: toggle()
        case .up: move(by: -1)
        case .down: move(by: 1)
        case .pageUp: move(by: -pageRows)
        case .pageDown: move(by: pageRows)
        case .home: highlighted = rows.first
        case .end: highlighted = rows.last
        default:
            let old = filter.text
            filter.press(key)
            if filter.text != old {
                highlighted = nil
                highlighted = rows.first
            }
        }
        return nil
    }

    private mutating func move(by step: Int) {
        let rows = rows
        guard let index = rows.firstIndex(where: { $0.id == highlighted?.id }) else { return }
        highlighted = rows[min(max(index + step, 0), rows.count - 1)]
    }

    private mutating func toggle() {
        guard let peer = highlighted else { return }
        if isChosen(peer) {
            chosen.removeAll { $0.id == peer.id }
        } else if chosen.count < limits.upperBound {
            chosen.append(peer)
        } else if limits.upperBound == 1 {
            chosen = [peer]
        } else {
            complaint = "Choose at most \(limits.upperBound)"
        }
    }

    private mutating func finish() -> Outcome? {
        let peers = chosen.isEmpty ? [highlighted].compactMap(\.self) : chosen
        if peers.count >= limits.lowerBound { return .chose(peers) }
        complaint = "Choose at least \(limits.lowerBound), with Space"
        return nil
    }
}

extension PeerSummary {
    /// A short filter is in many an ID by chance, so IDs count from the length that names a peer.
    fileprivate func matches(_ wanted: String) -> Bool {
        if wanted.isEmpty { return true }
        if wanted.count >= PeerID.shortestPrefix, id.description.hasPrefix(wanted) { return true }
        return ([name] + info.pairs.map(\.text)).contains { text in
            let text = text.lowercased()
            return text.indices.contains { text[$0...].hasPrefix(wanted) }
        }
    }
}

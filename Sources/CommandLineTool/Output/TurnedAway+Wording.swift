import ControlProtocol
import Model

extension [TurnedAway] {
    /// Who they were, and what lets them in. Those that have the same way in share a row.
    var rows: [[Cell]] {
        map(\.fix).withoutRepeats.map { fix -> [Cell] in
            let peers: [String] = filter { $0.fix == fix }.map {
                "\($0.id.label(name: $0.name)) at \($0.address)"
            }
            let whom = peers.count > 1 ? "each" : "it"
            return [Cell("Turned away", .yellow), Cell("\(peers.firstFew); to let \(whom) in: \(fix)")]
        }
    }
}

extension Console {
    /// The lines that follow a command's usual output. There are none if nobody was turned away.
    func lines(for turnedAway: [TurnedAway]) -> [String] {
        turnedAway.isEmpty ? [] : [""] + table(turnedAway.rows)
    }
}

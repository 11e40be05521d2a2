import ControlProtocol
import Model

extension TurnedAway {
    /// Who it was, and the command that lets it in.
    var row: [Cell] {
        [
            Cell("Turned away", .yellow),
            Cell("\(id.label(name: name)) at \(address); to let it in: \(fix)"),
        ]
    }
}

extension Console {
    /// The lines that follow a command's usual output. There are none if nobody was turned away.
    func lines(for turnedAway: [TurnedAway]) -> [String] {
        turnedAway.isEmpty ? [] : [""] + table(turnedAway.map(\.row))
    }
}

import ControlClient
import ControlProtocol
import Model

extension Command {
    static let transfers = Command(
        name: "transfers", summary: "Show the files that are queued, on their way or lately ended",
        details: "`peerctl cancel ID` stops one, from either side.",
        examples: ["peerctl transfers"],
        run: { context in
            let console = context.console
            let result = try context.call("transfer.list")
            try context.show(result) {
                let transfers = try result.member("transfers", as: [JSONObject].self).map(Transfer.init)
                if transfers.isEmpty, console.isTerminal { console.note("there are no transfers") }
                return console.table(
                    heading: ["ID", "WAY", "PEER", "NAME", "SIZE", "DONE", "STATE"], transfers.map(row))
            }
        })
}

private func row(for transfer: Transfer) -> [Cell] {
    [
        Cell(transfer.id), Cell(transfer.isIncoming ? "from" : "to"), Cell(transfer.peerLabel),
        Cell(transfer.item.shownName), Cell(orDash: transfer.item.size.map { Double($0).asSize }),
        Cell(transfer.share),
        transfer.error.map { Cell("\(transfer.state): \($0.message)", .yellow) }
            ?? Cell(transfer.state, transfer.state == "finished" ? .green : nil),
    ]
}

import ControlClient
import ControlProtocol
import Model

extension Command {
    static let transfers = Command(
        name: "transfers", summary: "Show the files that are queued, on their way or lately ended",
        details: "`peerctl cancel ID` stops one, from either side.",
        examples: ["peerctl transfers"],
        run: { context in
            try context.show(context.call(Methods.transferList)) {
                context.console.table(
                    heading: ["ID", "WAY", "PEER", "NAME", "SIZE", "DONE", "STATE"],
                    whyEmpty: "there are no transfers", $0.transfers.map(row))
            }
        })
}

private func row(for transfer: TransferSummary) -> [Cell] {
    [
        Cell(transfer.id), Cell(transfer.isIncoming ? "from" : "to"), Cell(transfer.peerLabel),
        Cell(transfer.file.shownName), Cell(orDash: transfer.size.map { Double($0).asSize }),
        Cell(transfer.progressText),
        transfer.error.map { Cell("\(transfer.state.rawValue): \($0.message)", .yellow) }
            ?? Cell(transfer.state.rawValue, transfer.state == .finished ? .green : nil),
    ]
}

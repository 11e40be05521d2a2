import ControlClient
import ControlProtocol
import Linux
import Model

extension Command {
    static let pair = Command(
        name: "pair", usage: ["PEER"], summary: "Trust a peer, and be trusted, by comparing six digits",
        details: "Both users run it, each naming the other, and answer y or n on standard input. It waits "
            + "2 minutes unless --timeout says otherwise. \(needsPrivilege)",
        arguments: [.peer],
        examples: ["peerctl pair bob"],
        run: compareCodes)
}

private func compareCodes(_ context: Context) throws {
    let console = context.console
    let timeout = context.timeout ?? .seconds(120)
    let client = try context.connect()
    client.replyTimeout = timeout + Client.margin
    if console.input.isTerminal { console.printError("Waiting for `peerctl pair` on the other side...") }
    let started = try client.call(Methods.pairStart) {
        $0.peer = context.invocation.text(of: .peer)
        $0.timeout = timeout
    }
    let pairing = try started.value
    let label = pairing.peer.label(name: pairing.name ?? "")
    let code = "\(pairing.code.printable.prefix(3)) \(pairing.code.printable.dropFirst(3))"
    try ignoringReaderGone { try context.show(started) { _ in ["pairing code: \(code)"] } }

    let answer = try Questioner(console).answer(
        to: "Does \(label) show \(code) too?", watching: client, until: SystemClock.now + timeout)
    guard let answer else { throw PeerError(.timeout, "the code was not confirmed in \(timeout.spoken)") }
    if answer == .yes, console.input.isTerminal { console.printError("Waiting for their answer...") }
    let result = try client.call(Methods.pairConfirm) {
        $0.peer = pairing.peer
        $0.isMatch = answer == .yes
    }
    try context.show(result) { _ in ["paired with \(label); each now trusts the other"] }
}

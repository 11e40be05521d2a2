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
    if console.input.isTerminal { console.printError("Waiting for `peerctl pair` on the other side...") }
    let started = try client.call(
        "pair.start", ["peer": context.invocation[.peer], "timeout": timeout],
        patience: timeout + Client.margin)
    let peer: PeerID = try started.member("peer")
    let label = peer.label(name: try started.member("name"))
    let digits = try started.member("code", as: String.self).printable
    let code = "\(digits.prefix(3)) \(digits.dropFirst(3))"
    try showEvenIfUnread(started, "pairing code: \(code)", in: context)

    let answer = try Questioner(console).answer(
        to: "Does \(label) show \(code) too?", watching: client, until: SystemClock.now + timeout)
    guard let answer else { throw PeerError(.timeout, "the code was not confirmed in \(timeout.spoken)") }
    if answer == .yes, console.input.isTerminal { console.printError("Waiting for their answer...") }
    let result = try client.call(
        "pair.confirm", ["peer": peer, "match": answer == .yes], patience: timeout + Client.margin)
    try context.show(result) { ["paired with \(label); each now trusts the other"] }
}

/// Losing the reader must not end in exit status 0 with nothing paired.
private func showEvenIfUnread(_ result: JSONObject, _ line: String, in context: Context) throws {
    do { try context.show(result) { [line] } } catch is Console.ReaderGone {}
}

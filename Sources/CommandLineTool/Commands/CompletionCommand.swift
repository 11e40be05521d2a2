import ControlClient
import ControlProtocol
import Model

private let typedWords = Argument(
    name: "WORD", kind: .bytes, count: .any,
    summary: "Given by the script itself, to ask what could finish a command line")
/// Someone is waiting at the keyboard.
private let replyTimeout = Duration.seconds(1)

extension Argument {
    static let shell = Argument(name: "SHELL", kind: .bytes, summary: "bash, zsh or fish")
}

extension Command {
    static let completion = Command(
        name: "completion", usage: ["SHELL"], summary: "Print the script that gives a shell tab completion",
        details: "It completes commands, options and the names of peers. Installing peerd puts it in place.",
        arguments: [.shell, typedWords],
        examples: ["peerctl completion fish | source", "peerctl completion zsh > ~/.zfunc/_peerctl"],
        check: { _ = try Shell(named: $0[.shell] ?? "") },
        run: { context in
            let shell = try Shell(named: context.invocation[.shell] ?? "")
            let words = context.invocation.words(of: typedWords).map { String(decoding: $0, as: UTF8.self) }
            if words.isEmpty { return try context.console.print(shell.script) }
            try context.console.print(lines: shell.answer(words, from: Completer(peers: knownPeers)))
        })

    /// A prompt is no place for an error, so a daemon that does not answer has no peers.
    private static func knownPeers(socket: String?) -> [PeerSummary] {
        let client = try? Client(socket: SocketPath.choose(given: socket), replyTimeout: replyTimeout)
        return (try? client?.call(Methods.peerList) { $0.includesAway = true }.value.peers) ?? []
    }
}

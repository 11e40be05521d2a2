import ControlClient
import ControlProtocol
import Linux
import Model

private let path = Argument(
    name: "PATH", kind: .anyPath, count: .any, summary: "Files and folders; - is standard input")
private let newName = Option(
    name: "name", value: ("NAME", .fileName), summary: "Send it under this name; standard input needs one")
private let topic = Option(
    name: "topic", value: ("TOPIC", .topic), summary: "Label the message that tells of its arrival")
private let queue = Option(
    name: "queue", summary: "Leave a copy with the daemon, to go when the peer is there")
private let ttl = Option(
    name: "ttl", value: ("TIME", .duration), summary: "Drop a queued file that has waited this long")
private let followLinks = Option(name: "follow-links", summary: "Send what the links in a folder lead to")
private let skipLinks = Option(
    name: "skip-links", summary: "Leave out a folder's special files, and links that are not followed")

extension Command {
    static let sendFile = Command(
        name: "send-file",
        usage: ["PEER PATH...", "PEER --name NAME -", "--to PEER|--all|--group GROUP PATH..."],
        summary: "Send files and folders, and wait until the peer has them",
        details:
            "A peer that does not trust this one is asked first. Ctrl-C cancels. A peer may be out of reach"
            + " for \(Limits.sendTimeout.spoken), or --timeout; the whole may take any time.",
        arguments: [Recipients.argument, path],
        options: Recipients.options + [newName, topic, queue, ttl, followLinks, skipLinks],
        examples: [
            "peerctl send-file bob report.pdf photos",
            "pg_dump shop | peerctl send-file bob --name shop.sql -",
            "peerctl send-file --group kiosks --queue --ttl 1d slides",
        ],
        check: { invocation in
            let command = invocation.command
            let paths = invocation.paths
            try Recipients.check(invocation)
            if paths.isEmpty {
                throw command.misuse("send-file needs PATH, or - and --name for standard input")
            }
            if invocation.has(newName), paths.count > 1 { throw command.misuse("--name takes only one PATH") }
            if !invocation.has(newName), paths.contains(FileSource.standardInput) {
                throw command.misuse("standard input needs --name")
            }
            if invocation.has(ttl), !invocation.has(queue) { throw command.misuse("--ttl needs --queue") }
        },
        run: sendFiles)
}

extension Invocation {
    /// `--name` alone stands for standard input.
    fileprivate var paths: [FilePath] {
        let given = words(of: path).map(FilePath.init)
        return given.isEmpty && has(newName) ? [FileSource.standardInput] : given
    }
}

private func sendFiles(_ context: Context) throws {
    let invocation = context.invocation
    let rules = SendRules(
        followsLinks: invocation.has(followLinks), skipsLinks: invocation.has(skipLinks),
        wording: .init(
            followLinks: "--follow-links", skipLinks: "--skip-links", name: "--name",
            specialFile: "to send what it gives, pipe that to - with --name"))
    let name = try invocation.value(of: newName).flatMap { (text: String) in Base64.decode(text) }.map {
        try FileName($0)
    }
    let client = try context.connect()
    let sources = try invocation.paths.map {
        let source = try FileSource($0, name: name, rules: rules)
        for line in source.skipped { context.console.note("leaving out \(line)") }
        return source
    }
    let parameters = FileSendParameters {
        $0.recipients = Recipients.parameters(invocation)
        $0.topic = invocation.value(of: topic) ?? .none
        $0.isQueued = invocation.has(queue)
        $0.ttl = invocation.value(of: ttl)
        $0.timeout = context.timeout
        $0.wantsProgress = true
    }
    try FileSender(sources, parameters: parameters, client: client, in: context).run()
}

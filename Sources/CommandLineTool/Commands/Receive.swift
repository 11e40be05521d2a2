import ControlProtocol
import Linux

private let folder = Argument(
    name: "DIR", kind: .anyPath, count: .optional, summary: "Made if it is missing (default: this folder)")
private let waits = Option(name: "wait", summary: "If nothing has arrived, wait until something does")
private let follows = Option(
    name: "follow", summary: "Keep moving files as they arrive, across restarts of the daemon")
private let overwrites = Option(
    name: "overwrite", summary: "Replace a file or a whole folder of the same name")
private let topic = Option(
    name: "topic", value: ("TOPIC", .topicFilter), repetition: .adds,
    summary: "Only files with this topic; a final * matches any ending")

extension Command {
    static let receive = Command(
        name: "receive", usage: ["[DIR] [--wait|--follow] [--topic TOPIC] [--from PEER] [--overwrite]"],
        summary: "Move the files that have arrived into a folder",
        details: "It prints each one's new path. They become yours, and a name that is taken gets a number."
            + " If --timeout passes while it waits or follows, it exits 5.",
        arguments: [folder], options: [waits, follows, topic, .from, overwrites],
        examples: [
            "peerctl receive", "peerctl receive ~/Downloads --wait --timeout 5m",
            "peerctl receive /srv/logs --follow --topic 'logs/*' --overwrite",
        ],
        run: { context in
            let invocation = context.invocation
            let filters = FileListParameters {
                $0.topics = invocation.value(of: topic) ?? []
                $0.from = invocation.value(of: .from)
            }
            let receiver = try Receiver(
                into: FilePath(invocation.words(of: folder).first ?? []), filters: filters,
                overwrites: invocation.has(overwrites), in: context)
            try invocation.has(follows) ? receiver.follow() : receiver.run(isWaiting: invocation.has(waits))
        })
}

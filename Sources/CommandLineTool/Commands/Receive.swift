import Linux

private let folder = Argument(
    name: "DIR", kind: .anyPath, count: .optional, summary: "Made if it is missing (default: this folder)")
private let waits = Option(name: "wait", summary: "If nothing has arrived, wait until something does")

extension Command {
    static let receive = Command(
        name: "receive", usage: ["[DIR] [--wait]"], summary: "Move the files that have arrived into a folder",
        details: "It prints each one's new path. They become yours, and a name that is taken gets a number."
            + " If --timeout passes while it waits, it exits 5.",
        arguments: [folder], options: [waits],
        examples: ["peerctl receive", "peerctl receive ~/Downloads --wait --timeout 5m"],
        run: { context in
            let path = FilePath(context.invocation.words(of: folder).first ?? [])
            try Receiver(into: path, in: context).run(isWaiting: context.invocation.has(waits))
        })
}

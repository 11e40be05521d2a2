import ControlClient
import ControlProtocol
import Linux
import Model

private let shareName = Argument(name: "NAME", kind: .label, summary: "The share's name")
private let anyName = Argument(name: "NAME", kind: .label, count: .optional, summary: "Only this share")
private let source = Argument(name: "DIR", kind: .anyPath, summary: "The folder to publish")
private let destination = Argument(
    name: "DIR", kind: .anyPath, summary: "A new or an empty folder, or a mirror")
private let handler = Argument.command("It is run after each change")
private let checksAll = Option(
    name: "check-all", summary: "Read every file, even if its size and time are as before")
private let skipsLinks = Option(
    name: "skip-links", summary: "Leave out special files, and links that may lead out")
private let waits = Option(name: "wait", summary: "Also wait until the recipients' mirrors have it")
private let publisher = Option(name: "from", value: ("PEER", .peer), summary: "Only this publisher's")
private let follows = Option(name: "follow", summary: "Keep it current, across restarts of the daemon")

extension Command {
    static let share = Command(
        name: "share", usage: ["NAME DIR [--wait --to PEER|--all|--group GROUP|--role ROLE]"],
        summary: "Publish a folder as a share's next version",
        details:
            "It exits once this machine's daemon has it. Mirrors then fetch only what has changed, from each other too.",
        arguments: [shareName, source], options: [checksAll, skipsLinks, waits] + Recipients.options,
        examples: [
            "peerctl share slides ./slides",
            "peerctl share slides ./slides --wait --role kiosk --timeout 10m",
        ],
        check: { invocation in
            try Recipients.check(invocation)
            guard invocation.has(waits) == Recipients.argument.replacedBy.contains(where: invocation.has)
            else {
                throw invocation.command.misuse("--wait goes with one of --to, --all, --group and --role")
            }
        },
        run: publishFolder)

    static let unshare = Command(
        name: "unshare", usage: ["NAME"], summary: "Withdraw a share, or free this machine's copy of one",
        details: "No folder is touched, here or on a mirror.", arguments: [shareName],
        examples: ["peerctl unshare slides"],
        run: { context in
            try context.show(
                context.call(Methods.shareRemove) { $0.name = context.invocation.text(of: shareName) })
        })

    static let mirror = Command(
        name: "mirror", usage: ["NAME DIR [--from PEER] [--follow] [-- COMMAND...]"],
        summary: "Make a folder the newest version of a share",
        details:
            "The folder changes in one step, and files that you add to it stay. The command finds the folder in"
            + " PEERD_FILE, and the share in PEERD_SHARE, PEERD_VERSION, PEERD_FROM and PEERD_NAME. --timeout is how long"
            + " a fetch may get no further; with --follow it ends the command.",
        arguments: [shareName, destination, handler], options: [publisher, follows],
        examples: [
            "peerctl mirror slides /srv/slides",
            "peerctl mirror slides /srv/slides --follow -- systemctl reload signage",
        ],
        check: { try $0.checkCommand(handler, isRequired: false) },
        run: { context in
            let invocation = context.invocation
            let runner = try MirrorRunner(
                of: invocation.text(of: shareName), from: invocation.value(of: publisher),
                into: FilePath(invocation.words(of: destination).first ?? []),
                command: UserCommand.ifGiven(handler, in: context), in: context)
            try invocation.has(follows) ? runner.follow() : runner.runOnce()
        })

    static let shares = Command(
        name: "shares", usage: ["[NAME]"], summary: "List the shares, and which version each mirror has",
        arguments: [anyName], examples: ["peerctl shares", "peerctl shares slides --json"], run: listShares)
}

extension ShareSummary {
    var sentence: String {
        "version \(version) of \(name.printable): \(files.counting("file")), \(Double(size).asSize)"
    }
}

private func publishFolder(_ context: Context) throws {
    let invocation = context.invocation
    let share = invocation.text(of: shareName)
    let daemon = ShareConversation(try context.connect())
    let folder = try FolderPublisher(
        FilePath(invocation.words(of: source).first ?? []), skipsLinks: invocation.has(skipsLinks),
        skipOption: skipsLinks.spelling)
    for sentence in folder.skipped { context.console.note("left out \(sentence)") }
    let bar = ShareBar(readingUpTo: folder.bytes, on: daemon)
    let reply = try bar.showing {
        try folder.publish(as: share, checksAll: invocation.has(checksAll), on: daemon)
    }
    try ignoringReaderGone {
        try context.show(reply) {
            [($0.isNew == true ? "published " : "nothing has changed since ") + $0.share.sentence]
        }
    }
    guard invocation.has(waits) else { return }
    _ = try daemon.call(Methods.shareWait) {
        $0.name = share
        $0.recipients = Recipients.parameters(invocation)
        $0.timeout = context.timeout
    }
}

private func listShares(_ context: Context) throws {
    let only = context.invocation[anyName]
    let found = try context.connect().listShares(named: only)
    if found.isEmpty, let only {
        throw PeerError(.notFound, "no share \(only.quoted) is known here; see `peerctl shares`")
    }
    try context.show([SharesReply.itemsKey: found.map(\.fields)] as JSONObject) {
        try context.console.table(
            heading: ["SHARE", "NAME", "ID", "IS", "VERSION", "FILES", "SIZE", "TIME"],
            whyEmpty: "there are no shares; see `peerctl help share`",
            found.flatMap { rows(for: try $0.value) })
    }
}

private func rows(for share: ShareSummary) -> [[Cell]] {
    let own = [
        Cell(share.name), Cell(orDash: share.peerName), Cell(share.from.short), Cell("publisher"),
        Cell(String(share.version)),
        Cell(String(share.files)), Cell(Double(share.size).asSize), Cell(share.time.local, .dim),
    ]
    return [own]
        + (share.mirrors ?? []).map { mirror in
            let standing =
                (mirror.isCurrent ? "current" : "behind") + (mirror.state == .connected ? "" : ", away")
            return [
                Cell(share.name), Cell(orDash: mirror.name), Cell(mirror.id.short),
                mirror.isCurrent ? Cell(standing) : Cell(standing, .yellow),
                Cell(String(mirror.version)), Cell("-"), Cell("-"), Cell(mirror.time.local, .dim),
            ]
        }
}

import ControlClient
import ControlProtocol
import Model

/// These go to the connection that they concern, and to no subscriber.
private let unwatchable: [EventType] = [.request, .requestCancelled, .answer, .streamIncoming, .streamBroken]
private let eventType = Option(
    name: "type", value: ("TYPE", .eventType), repetition: .adds,
    summary: "Only events of this type: "
        + EventType.allCases.filter { !unwatchable.contains($0) }.map(\.rawValue).joined(separator: ", ")
        + ", or a prefix such as peer.*")
private let topic = Option.topicFilter(.adds)
private let trusted = Option(name: "trusted", summary: "Only from trusted peers")
private let count = Option(name: "count", value: ("N", .number), summary: "Stop after N events")
private let raw = Option(name: "raw", summary: "Print only the body of each message or value, and a newline")
private let cursor = Option(
    name: "cursor", value: ("NAME", .text),
    summary: "Keep the place in the inbox under this name, and start from it next time")
private let guests = Option(
    name: "guests",
    summary: "Also take guests' published messages and held values, and run the command for guests")
private let newest = Option(name: "newest", summary: "With --type value, only each key's newest value")
private let handler = Argument.command(
    "Run for each message or value, with no shell and the body on standard input")

extension Command {
    static let watch = Command(
        name: "watch", usage: ["[OPTION...] [-- COMMAND...]"],
        summary: "Follow messages, values and peers as they come",
        details:
            "Without --type it follows all but values, or only messages if --count, --raw, --topic, --after,"
            + " --cursor or a command is given. PEERD_FROM, PEERD_NAME, PEERD_TRUSTED, PEERD_TOPIC, PEERD_SEQ,"
            + " PEERD_ID, PEERD_DELIVERY, PEERD_TYPE and PEERD_FILE tell the command about the message."
            + " With --cursor, a command that fails, or is cut short by a restart, is run again with the same"
            + " PEERD_ID, and later messages wait for it. It carries on when the daemon restarts. If --timeout passes"
            + " first, it exits 5. With --type value it gives the present values and then changes, and --topic"
            + " matches their keys. A command that is behind gets only the newest of each, with its key in PEERD_KEY"
            + " and its version in PEERD_VERSION. If a value goes, PEERD_TYPE is value.gone and the input is empty.",
        arguments: [handler],
        options: [eventType, topic, .from, trusted, .after, cursor, count, raw, guests, newest],
        examples: [
            "peerctl watch", "peerctl watch --raw --count 1 --timeout 1m",
            "peerctl watch --type 'peer.*' --json", "peerctl watch --topic print --cursor printer -- lp",
            "peerctl watch --type value --topic config --newest -- ./apply.sh",
        ],
        check: { invocation in
            let command = invocation.command
            try invocation.checkCommand(handler, isRequired: false)
            for (one, other) in [(raw, Option.json), (trusted, guests)]
            where invocation.has(one) && invocation.has(other) {
                throw command.misuse("give \(one.spelling) or \(other.spelling), not both")
            }
            if invocation.runsCommand, invocation.has(raw) {
                throw command.misuse("give --raw or a command, not both")
            }
            if invocation.has(newest), !EventSelection(invocation).hasValues {
                throw command.misuse("--newest is only for --type value")
            }
        },
        run: follow)
}

extension Invocation {
    fileprivate var runsCommand: Bool { !words(of: handler).isEmpty }
}

extension EventSelection {
    init(_ invocation: Invocation) {
        let impliesMessages =
            invocation.runsCommand || [count, raw, topic, .after, cursor].contains(where: invocation.has)
        self.init(
            asked: invocation.value(of: eventType) ?? (impliesMessages ? [EventType.message.rawValue] : nil))
    }
}

private func follow(_ context: Context) throws {
    let invocation = context.invocation
    let deadline = context.deadlineFromNow()
    let selection = EventSelection(invocation)
    let command = try UserCommand.ifGiven(handler, in: context)
    let parameters = SubscribeParameters {
        $0.types = selection.types
        $0.topics = invocation.value(of: topic) ?? []
        $0.from = invocation.value(of: .from)
        $0.isTrustedOnly = invocation.has(trusted)
        $0.allowsGuests = invocation.has(guests)
        $0.after = invocation.value(of: .after)
        $0.cursor = invocation.value(of: cursor).map(Label.init(unchecked:))
    }
    let values = selection.hasValues ? ValueTracker(isNewestOnly: invocation.has(newest)) : nil
    let feed = try EventFeed(parameters, values: values, in: context)
    feed.skipsToNewest = command != nil || invocation.has(newest)
    var watcher = Watcher(
        context: context, feed: feed, selection: selection, deadline: deadline,
        wanted: invocation.value(of: count), isRaw: invocation.has(raw),
        runner: command.map { EventRunner($0, in: context, deadline: deadline) })
    try watcher.run()
}

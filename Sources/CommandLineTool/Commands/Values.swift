import ControlClient
import ControlProtocol
import Linux
import Model

private let key = Argument(name: "KEY", kind: .key, summary: "Spelt as a topic, such as status/version")
private let words = Argument(
    name: "VALUE", kind: .bytes, count: .any,
    summary: "Words, joined by spaces; a lone - is all of standard input")
private let word = Argument(name: "VALUE", kind: .bytes, summary: "One word; - is all of standard input")
private let filter = Argument(
    name: "FILTER", kind: .topicFilter, count: .optional,
    summary: "Only these keys; * matches any one level, or at the end any ending")
private let holder = Argument.command("The value is held while this runs")
private let from = Option(name: "from", value: ("PEER", .peer), summary: "Only this writer's")
private let waiting = Option(name: "wait", summary: "If there is none, wait until there is one")
private let fromGuests = Option(name: "guests", summary: "Also the values that guests hold")
private let toGuests = Option(name: "guests", summary: "Give it to guests too")

extension Command {
    static let set = Command(
        name: "set", usage: ["KEY VALUE...", "KEY -"],
        summary: "Set a value, which trusted peers keep even while this machine is off",
        details: "It exits once the value is on this machine's disk. A value holds up to "
            + "\(ByteCount.spoken(Limits.valueBytes)).",
        arguments: [key, words],
        examples: ["peerctl set status/version 3", "peerctl set config - < config.json"],
        check: { invocation in
            guard !invocation.words(of: words).isEmpty else {
                throw invocation.command.misuse("set needs VALUE, or - for standard input")
            }
        },
        run: { context in
            let body = try context.body(of: words, upTo: Limits.valueBytes, per: "value")
            try context.show(
                context.call(Methods.valueSet) {
                    $0.key = context.invocation.text(of: key)
                    $0.body = body
                })
        })

    static let unset = Command(
        name: "unset", usage: ["KEY"], summary: "Drop this machine's value, everywhere",
        details: "Other writers' values of the key stay.",
        arguments: [key],
        examples: ["peerctl unset status/version"],
        run: { context in
            try context.show(context.call(Methods.valueUnset) { $0.key = context.invocation.text(of: key) })
        })

    static let hold = Command(
        name: "hold", usage: ["KEY VALUE [--guests] [-- COMMAND...]"],
        summary: "Keep a value only while a command runs, or until this one is ended",
        details:
            "The value is never stored. It goes when this command does, or once this machine has been out of"
            + " reach for a few seconds. With a command, it exits as that does. It carries on when the daemon restarts.",
        arguments: [key, word, holder], options: [toGuests],
        examples: ["peerctl hold alive/driver yes -- ./driver.py", "peerctl hold busy yes"],
        check: { try $0.checkCommand(holder, isRequired: false) },
        run: { context in
            let invocation = context.invocation
            let body = try context.body(of: word, upTo: Limits.valueBytes, per: "value")
            let parameters = ValueSetParameters {
                $0.key = invocation.text(of: key)
                $0.body = body
                $0.isHeld = true
                $0.isForGuests = invocation.has(toGuests)
            }
            let command = try UserCommand.ifGiven(holder, in: context)
            try Holder(parameters, in: context).run(command)
        })

    static let get = Command(
        name: "get", usage: ["KEY [--from PEER] [--wait]"], summary: "Print the newest value of a key",
        details: "It adds no newline, except on a terminal. If there is no value, it exits 1.",
        arguments: [key], options: [from, waiting, fromGuests],
        examples: ["peerctl get config > config.json", "peerctl get status/version --from bob --wait"],
        run: printNewest)

    static let values = Command(
        name: "values", usage: ["[FILTER] [--from PEER]"], summary: "List every writer's values",
        arguments: [filter], options: [from, fromGuests],
        examples: ["peerctl values", "peerctl values 'status/*' --json"],
        run: listValues)
}

private func printNewest(_ context: Context) throws {
    let invocation = context.invocation
    let name = invocation.text(of: key)
    let found =
        invocation.has(waiting)
        ? try awaitNewest(name, in: context) : try newest(name, on: context.connect(), invocation)
    guard let (value, fields) = found else {
        let writer = invocation.value(of: from).map { (peer: String) in " from \(peer.quoted)" } ?? ""
        throw PeerError(.notFound, "there is no value of \(name.quoted)\(writer); see `peerctl values`")
    }
    guard !context.wantsJSON else { return try context.console.print(json: fields) }
    guard context.console.isTerminal else { return try context.console.write(value.body) }
    let lines = value.body.split(separator: 10, omittingEmptySubsequences: false)
    try context.console.print(lines: lines.dropLast(value.body.last == 10 ? 1 : 0).map(\.escaped))
}

private func newest(_ key: String, on client: Client, _ invocation: Invocation) throws(CallFailure) -> (
    value: ValueSummary, fields: JSONObject
)? {
    try client.listValues {
        $0.keys = [key]
        $0.from = invocation.value(of: from)
        $0.isNewestOnly = true
        $0.allowsGuests = invocation.has(fromGuests)
    }.first
}

/// Each event about the key is only a sign to look again.
private func awaitNewest(_ key: String, in context: Context) throws -> (
    value: ValueSummary, fields: JSONObject
) {
    let invocation = context.invocation
    let deadline = context.deadlineFromNow()
    let daemon = try LastingClient(context) { client in
        try client.call(Methods.eventSubscribe) {
            $0.types = [EventType.value.rawValue]
            $0.topics = [key]
            $0.from = invocation.value(of: from)
            $0.allowsGuests = invocation.has(fromGuests)
        }
    }
    while !deadline.hasPassed {
        guard case .event = try daemon.next(until: deadline), let client = daemon.client else { continue }
        do throws(CallFailure) {
            if let found = try newest(key, on: client, invocation) { return found }
        } catch {
            try daemon.survive(error)
        }
    }
    throw context.timedOut(adding: ", with no value of \(key.quoted)")
}

private func listValues(_ context: Context) throws {
    let (invocation, console) = (context.invocation, context.console)
    func list<Kept>(keeping keep: @escaping (ValueSummary, JSONObject) -> Kept) throws -> [Kept] {
        try context.connect().listValues(keeping: keep) {
            $0.keys = invocation[filter].map { [$0] } ?? []
            $0.from = invocation.value(of: from)
            $0.allowsGuests = invocation.has(fromGuests)
        }
    }
    guard !context.wantsJSON else {
        var result = JSONObject()
        result[ValuesReply.itemsKey] = .array(try list { .verbatim($1.json.text) })
        return try console.print(json: result)
    }
    try console.print(
        lines: console.table(
            heading: ["KEY", "FROM", "ID", "VERSION", "KIND", "TIME", "VALUE"],
            whyEmpty: "there are no such values; see `peerctl help set`",
            list { value, _ in row(for: value, onTerminal: console.isTerminal) }))
}

private func row(for value: ValueSummary, onTerminal: Bool) -> [Cell] {
    [
        Cell(value.key), Cell(orDash: value.name), Cell(value.from.short), Cell(String(value.version)),
        value.trusted ? Cell(value.isHeld ? "held" : "lasting") : Cell("guest", .yellow),
        Cell(value.time.local, .dim), Cell(BodyPreview.text(of: value.body, onTerminal: onTerminal)),
    ]
}

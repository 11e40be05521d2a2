import ControlClient
import ControlProtocol
import Linux
import Model

private let least = Option(name: "min", value: ("N", .number), summary: "At least N peers (default: 1)")
private let most = Option(name: "max", value: ("N", .number), summary: "At most N peers")

extension Command {
    static let pick = Command(
        name: "pick", usage: ["[--min N] [--max N] [--context TEXT]"],
        summary: "Choose peers from a live list, invite them and print their IDs",
        details:
            "Type to filter, move with the arrows, choose with Space, invite with Enter, cancel with Esc. "
            + "It prints the IDs of those that connected, and fails if they are fewer than --min. "
            + "--timeout is each invitation's.",
        options: [least, most, .context],
        examples: ["peerctl pick", "peerctl pick --min 2 --max 4 > players"],
        check: { _ = try limits(of: $0) },
        run: { context in
            let limits = try limits(of: context.invocation)
            try inviteAll(choose(within: limits, in: context), needing: limits.lowerBound, in: context)
        })
}

private func limits(of invocation: Invocation) throws -> ClosedRange<Int> {
    let lower = invocation.value(of: least) ?? 1
    let upper = invocation.value(of: most) ?? Int.max
    guard lower > 0, upper > 0 else { throw invocation.command.misuse("--min and --max start at 1") }
    guard lower <= upper else { throw invocation.command.misuse("--min is more than --max") }
    return lower...upper
}

private func choose(within limits: ClosedRange<Int>, in context: Context) throws -> [PeerSummary] {
    guard Screen.isPossible, let terminal = try? Terminal() else {
        throw PeerError.invalid("pick needs a terminal to draw on; use `peerctl list` and `peerctl invite`")
    }
    let client = try context.connect()
    client.replyTimeout = Client.usualReplyTimeout
    try client.subscribe(to: PeerFeed.types)
    var feed = try PeerFeed(client)
    var picker = Picker(limits: limits)
    var view = PickerView()
    picker.update(feed.peers)

    let inColour = Style.isWanted(onTerminal: true, environment: Process.environment)
    let screen = try Screen(
        terminal, output: terminal.descriptor, entering: Control.enterFullScreen,
        leaving: Control.leaveFullScreen)
    defer { screen.giveBack() }
    while true {
        switch try screen.next(from: client) {
        case .daemon(let activity): if try feed.follow(activity) { picker.update(feed.peers) }
        case .keys(let keys):
            for key in keys {
                switch picker.press(key, pageRows: PickerView.pageRows(in: screen.size)) {
                case .chose(let peers): return peers
                case .cancelled: throw PeerError(.cancelled, "cancelled; nobody was invited")
                case nil: break
                }
            }
        case .timeToDraw:
            let frame = view.frame(of: picker, in: screen.size)
            let lines = frame.lines.map { Control.eraseRow + $0.rendered(inColour: inColour) }
            try screen.write(
                Control.topLeft + lines.joined(separator: "\n") + Control.eraseBelow
                    + Control.move(row: 0, column: frame.cursor))
        }
    }
}

/// All at once. Outcomes go to standard error as they come, and IDs follow in the order of choosing.
private func inviteAll(_ peers: [PeerSummary], needing needed: Int, in context: Context) throws {
    let console = context.console
    let client = try context.connect()
    let calls = peers.map { client.submit(context.invitation(to: $0.id.description)) }
    console.printError("Inviting \(peers.map(\.label).joined(separator: ", "))...")

    let replyTimeout = context.invitationTimeout + Client.margin
    let deadline = SystemClock.now + replyTimeout
    var connected: [Int: JSONObject] = [:]
    var failures: [Int: PeerError] = [:]
    while connected.count + failures.count < peers.count {
        guard case .reply(let id, let outcome) = try client.next(until: deadline) else {
            throw client.silence(lasting: replyTimeout)
        }
        guard let index = calls.firstIndex(of: id) else { continue }
        switch outcome {
        case .success(let result):
            connected[index] = try Received<PeerReply>(result).items.first?.fields ?? [:]
        case .failure(let failure): failures[index] = failure.error
        }
        console.printError("\(peers[index].label): \(failures[index]?.message.printable ?? "connected")")
    }

    let failed: [JSONObject] = peers.indices.compactMap { index in
        failures[index].map { ["peer": peers[index].id, "name": peers[index].name, "error": $0] }
    }
    let result: JSONObject = ["peers": peers.indices.compactMap { connected[$0] }, "failed": failed]
    let ids = peers.indices.filter { connected[$0] != nil }.map { peers[$0].id.description }
    guard ids.count < needed, let first = failures.min(by: { $0.key < $1.key })?.value else {
        return try context.show(result) { ids }
    }
    if !context.wantsJSON { try? console.print(lines: ids) }
    let problem = ids.isEmpty ? "nobody connected" : "only \(ids.count) connected, and --min is \(needed)"
    throw CallFailure(PeerError(first.name, problem), details: result)
}

import ControlClient
import ControlProtocol
import Linux
import Model

private let method = Argument(
    name: "METHOD", kind: .text, summary: "A control method; `peerctl call rpc.discover` describes them all")
private let parameters = Argument(
    name: "JSON", kind: .text, count: .optional,
    summary: "Its parameters, as one object; - reads them from standard input")

extension Command {
    static let call = Command(
        name: "call", usage: ["METHOD [JSON]"], summary: "Call any method of the control socket",
        details: "It prints the result, and any event that comes before it, as a line of JSON. After"
            + " event.subscribe it goes on printing events.",
        arguments: [method, parameters],
        examples: ["peerctl call daemon.status", #"peerctl call peer.ping '{"peer":"bob"}'"#],
        run: makeCall)
}

private func makeCall(_ context: Context) throws {
    let name = context.invocation[method] ?? ""
    let params = try readParameters(context)
    let deadline = context.deadlineFromNow()
    let client = try context.connect()
    client.submit(Call(methodNamed: name, params: params))
    var isFollowing = false
    while !deadline.hasPassed {
        switch try client.next(until: deadline, orFor: isFollowing ? .closed(context.console.output) : nil) {
        case .event(let event):
            // Until the reply has come, losing the reader must not pass for the call's success.
            do { try context.console.print(json: event.fields) } catch is Console.ReaderGone
                where !isFollowing
            {}
        case .reply(_, let outcome):
            try context.console.print(json: outcome.get())
            guard name == Methods.eventSubscribe.name else { return }
            isFollowing = true
        case .otherReady: return
        case .timedOut: break
        }
    }
    throw context.timedOut()
}

private func readParameters(_ context: Context) throws -> JSONObject {
    guard let text = context.invocation[parameters] else { return [:] }
    let limit = Limits.controlLineBytes
    let bytes = try text == "-" ? context.console.readAll(upTo: limit, per: "call") : Array(text.utf8)
    do {
        return try JSONObject(json: JSON(parsing: bytes[...]))
    } catch {
        throw context.invocation.command.misuse("the parameters must be a JSON object: \(error.message)")
    }
}

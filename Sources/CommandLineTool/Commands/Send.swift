import ControlProtocol
import Model

private let message = Argument(
    name: "MESSAGE", kind: .bytes, count: .any,
    summary: "Words, joined by spaces; a lone - sends all of standard input as one message")
private let lines = Option(name: "lines", summary: "Send each line of standard input as a message")
private let topic = Option(name: "topic", value: ("TOPIC", .topic), summary: "Label the message")
private let standardInput = [Array("-".utf8)]

extension Command {
    static let send = Command(
        name: "send", usage: ["PEER MESSAGE...", "PEER -", "PEER --lines"],
        summary: "Send a message, and wait until the peer has stored it",
        details: "It prints nothing if all goes well. Each message has \(Limits.sendTimeout.spoken) to arrive"
            + " unless --timeout says otherwise.",
        arguments: [.peer, message], options: [lines, topic],
        examples: [
            "peerctl send bob hello there", "peerctl send bob --topic photos - < door.jpg",
            "tail -f sensor.log | peerctl send bob --lines",
        ],
        check: { invocation in
            let words = invocation.words(of: message)
            if invocation.has(lines), !words.isEmpty, words != standardInput {
                throw invocation.command.misuse("--lines reads standard input, so it takes no MESSAGE")
            }
            if !invocation.has(lines), words.isEmpty {
                throw invocation.command.misuse("send needs MESSAGE, or - or --lines for standard input")
            }
        },
        run: { context in
            let invocation = context.invocation
            var params: JSONObject = ["to": invocation[.peer], "topic": invocation[topic]]
            if invocation.has(lines) { return try LineSender(context: context, params: params).run() }
            let words = invocation.words(of: message)
            let body =
                words == standardInput
                ? try readBody(from: context.console) : Array(words.joined(separator: [32]))
            params.appendBytes(body, as: "body")
            try context.show(context.call("message.send", params, defaultTimeout: Limits.sendTimeout))
        })
}

private func readBody(from console: Console) throws -> [UInt8] {
    var body: [UInt8] = []
    while body.count <= Limits.messageBytes {
        let bytes = try console.read()
        if bytes.isEmpty { return body }
        body += bytes
    }
    throw PeerError.overMessageLimit("standard input")
}

extension PeerError {
    static func overMessageLimit(_ subject: String) -> PeerError {
        PeerError(
            .tooLarge, "\(subject) passes the limit of \(ByteCount.spoken(Limits.messageBytes)) a message")
    }
}

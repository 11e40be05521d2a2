import ControlProtocol

private let count = Option(name: "count", value: ("N", .number), summary: "Wait for any N peers")
private let peer = Argument.peer(replacedBy: [count])

extension Command {
    static let wait = Command(
        name: "wait", usage: ["PEER", "--count N"],
        summary: "Wait until a peer, or a number of peers, is connected",
        details: "Without --timeout it waits for ever.",
        arguments: [peer], options: [count],
        examples: ["peerctl wait bob --timeout 10", "peerctl wait --count 3"],
        run: { context in
            let result = try context.call(Methods.peerWait, defaultTimeout: nil) {
                $0.peer = context.invocation[peer]
                $0.count = context.invocation.value(of: count)
            }
            try context.show(result.fields)
        })
}

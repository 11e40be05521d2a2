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
            let invocation = context.invocation
            try context.show(
                context.call(
                    "peer.wait", ["peer": invocation[peer], "count": invocation[count]], defaultTimeout: nil))
        })
}

import ControlClient
import ControlProtocol
import Model

extension Command {
    static let ping = Command(
        name: "ping", usage: ["PEER"], summary: "Measure the round trip to a peer, and show the path",
        details: "It connects if need be, and gives up after 5 s unless --timeout says otherwise.",
        arguments: [.peer],
        examples: ["peerctl ping bob"],
        run: { context in
            let result = try context.call(Methods.peerPing, defaultTimeout: .seconds(5)) {
                $0.peer = context.invocation.text(of: .peer)
            }
            try context.show(result) { reply in
                let facts = [reply.rtt.asRoundTrip, reply.path, reply.address].compactMap { $0?.printable }
                return ["\(reply.peer.label(name: reply.name)): " + facts.joined(separator: ", ")]
            }
        })
}

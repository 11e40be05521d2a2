import ControlClient
import ControlProtocol
import Model

extension Command {
    static let ping = Command(
        name: "ping", usage: ["PEER"],
        summary: "Measure the round trip to a peer, and show the path and its loss",
        details: "It connects if need be, and gives up after 5 s unless --timeout says otherwise.",
        arguments: [.peer],
        examples: ["peerctl ping bob"],
        run: { context in
            let result = try context.call(Methods.peerPing, defaultTimeout: .seconds(5)) {
                $0.peer = context.invocation.text(of: .peer)
            }
            try context.show(result) { reply in
                let percent = Int(((reply.loss ?? 0) * 100).rounded())
                let facts = [
                    reply.rtt.asRoundTrip, reply.path, reply.address, percent > 0 ? "\(percent)% loss" : nil,
                ]
                .compactMap { $0?.printable }
                return ["\(reply.peer.label(name: reply.name)): " + facts.joined(separator: ", ")]
            }
        })
}

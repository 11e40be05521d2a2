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
            let result = try context.call(
                "peer.ping", ["peer": context.invocation[.peer]], defaultTimeout: .seconds(5))
            try context.show(result) {
                let peer = try result.member("peer", as: PeerID.self).label(name: result.member("name"))
                let facts: [String?] = try [
                    result.member("rtt", as: Duration.self).asRoundTrip, result.memberIfPresent("path"),
                    result.memberIfPresent("address"),
                ]
                return ["\(peer): " + facts.compactMap { $0?.printable }.joined(separator: ", ")]
            }
        })
}

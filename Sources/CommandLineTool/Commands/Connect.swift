import ControlClient
import ControlProtocol
import Model

private let address = Argument(
    name: "ADDRESS", kind: .address, summary: "host, host:port, [IPv6%interface]:port, or a ticket")

extension Command {
    static let ticket = Command(
        name: "ticket", summary: "Print a word that lets another peer connect without discovery",
        details: "It holds this daemon's ID and addresses. It is no secret, and grants no trust.",
        examples: ["peerctl ticket"],
        run: { context in
            let result = try context.call("daemon.ticket")
            try context.show(result) { [try result.member("ticket", as: String.self).printable] }
        })

    static let connect = Command(
        name: "connect", usage: ["ADDRESS"], summary: "Connect to a peer by its address or its ticket",
        details: "Both sides remember the address, and dial it again after a restart. "
            + "It gives up after 10 s unless --timeout says otherwise.",
        arguments: [address],
        examples: ["peerctl connect 192.0.2.7", "peerctl connect kiosk.example.org:4000"],
        run: { context in
            let result = try context.call(
                "peer.connect", ["address": context.invocation[address]], defaultTimeout: .seconds(10))
            try context.show(result) {
                ["connected to \(try result.member("peer", as: PeerSummary.self).label)"]
            }
        })
}

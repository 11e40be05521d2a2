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
            try context.show(context.call(Methods.daemonTicket)) { [$0.ticket.printable] }
        })

    static let connect = Command(
        name: "connect", usage: ["ADDRESS"], summary: "Connect to a peer by its address or its ticket",
        details: "Both sides remember the address, and dial it again after a restart. "
            + "It gives up after 10 s unless --timeout says otherwise.",
        arguments: [address],
        examples: ["peerctl connect 192.0.2.7", "peerctl connect kiosk.example.org:4000"],
        run: { context in
            let result = try context.call(Methods.peerConnect, defaultTimeout: .seconds(10)) {
                $0.address = context.invocation.text(of: address)
            }
            try context.show(result) { ["connected to \($0.peer.label)"] }
        })
}

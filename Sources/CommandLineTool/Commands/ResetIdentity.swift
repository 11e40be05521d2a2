import ControlClient
import ControlProtocol
import Model

private let yes = Option(name: "yes", summary: "Do not ask first")

extension Command {
    static let resetIdentity = Command(
        name: "reset-identity", usage: ["[--yes]"], summary: "Replace this peer's key, and so its ID",
        details: "Others will see a stranger. The inbox, the outbox, values and our trust in others stay. "
            + "On a terminal it asks first. \(needsPrivilege)",
        options: [yes],
        examples: ["peerctl reset-identity --yes"],
        run: { context in
            let client = try context.connect()
            if context.console.input.isTerminal, !context.invocation.has(yes) {
                let question = "The old key is lost for good, and with it every peer's trust. Replace it?"
                guard try Questioner(context.console).answer(to: question, watching: client) == .yes else {
                    throw PeerError(.cancelled, "the identity is unchanged")
                }
            }
            try context.show(client.call(Methods.daemonResetIdentity)) { ["this peer's ID is now \($0.id)"] }
        })
}

import ControlProtocol
import Model

private let group = Argument(
    name: "GROUP", kind: .text, summary: "1 to 63 bytes, with no spaces, commas or control characters")

extension Command {
    static let join = Command(
        name: "join", usage: ["GROUP"], summary: "Join a group, to get what is sent to it",
        details: "It lasts across restarts, until Group= is changed. Any peer may join any group.",
        arguments: [group],
        examples: ["peerctl join kiosks"],
        run: { try change(Methods.groupJoin, in: $0) })

    static let leave = Command(
        name: "leave", usage: ["GROUP"], summary: "Leave a group",
        arguments: [group],
        examples: ["peerctl leave kiosks"],
        run: { try change(Methods.groupLeave, in: $0) })
}

private func change(_ method: Method<GroupParameters, GroupsReply>, in context: Context) throws {
    try context.show(context.call(method) { $0.group = Label(unchecked: context.invocation.text(of: group)) })
}

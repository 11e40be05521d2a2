import ControlProtocol

private let group = Argument(
    name: "GROUP", kind: .text, summary: "1 to 63 bytes, with no spaces, commas or control characters")

extension Command {
    static let join = Command(
        name: "join", usage: ["GROUP"], summary: "Join a group, to get what is sent to it",
        details: "It lasts across restarts, until Group= is changed. Any peer may join any group.",
        arguments: [group],
        examples: ["peerctl join kiosks"],
        run: { try $0.show($0.call("group.join", ["group": $0.invocation[group]])) })

    static let leave = Command(
        name: "leave", usage: ["GROUP"], summary: "Leave a group",
        arguments: [group],
        examples: ["peerctl leave kiosks"],
        run: { try $0.show($0.call("group.leave", ["group": $0.invocation[group]])) })
}

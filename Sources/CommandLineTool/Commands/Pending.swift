import ControlClient
import ControlProtocol
import Linux
import Model

private let item = Argument(name: "ID", kind: .text, summary: "From the first column of `peerctl pending`")
private let folder = Argument(
    name: "DIR", kind: .anyPath, count: .optional, summary: "Wait for the file, and move it into this folder")

extension Command {
    static let pending = Command(
        name: "pending", summary: "List the invitations and file offers that wait for an answer",
        details: "Invitations wait only where Admit=ask. A guest's file waits for 5 minutes.",
        examples: ["peerctl pending"],
        run: { context in
            let console = context.console
            try context.show(context.call(Methods.pendingList)) { reply in
                console.table(
                    heading: ["ID", "TIME", "KIND", "FROM", "PEER", "CONTEXT"],
                    whyEmpty: "nothing waits for an answer",
                    reply.pending.map { row(for: $0, onTerminal: console.isTerminal) })
            }
        })

    static let accept = Command(
        name: "accept", usage: ["ID [DIR]"], summary: "Accept an invitation or a file",
        details: "Accepting grants no trust. Without DIR, a file is left for `peerctl receive`.",
        arguments: [item, folder],
        examples: ["peerctl accept 3f9c01ab", "peerctl accept 3f9c01ab ~/Downloads"],
        run: { context in
            guard let path = context.invocation.words(of: folder).first, let id = context.invocation[item]
            else {
                let isFile =
                    try answer(Methods.pendingAccept, reportedAs: "accepted", in: context).file != nil
                if isFile, !context.wantsJSON {
                    context.console.note("take it with `peerctl receive --wait`")
                }
                return
            }
            try AcceptedFile(id: id, client: context.connect(), context: context).move(into: FilePath(path))
        })

    static let decline = Command(
        name: "decline", usage: ["ID"], summary: "Decline an invitation or a file",
        details: "The peer may ask again; `peerctl block` stops that.",
        arguments: [item],
        examples: ["peerctl decline 3f9c01ab"],
        run: { try answer(Methods.pendingDecline, reportedAs: "declined", in: $0) })
}

private func row(for item: Pending, onTerminal: Bool) -> [Cell] {
    [
        Cell(item.id), Cell(item.invitation?.time.local ?? "-", .dim), Cell(item.kind.rawValue),
        Cell(orDash: item.name), Cell(item.from.short),
        Cell(orDash: item.file?.title ?? BodyPreview.text(of: item.context, onTerminal: onTerminal)),
    ]
}

@discardableResult
private func answer(_ method: Method<Identified, Pending>, reportedAs outcome: String, in context: Context)
    throws -> Pending
{
    let result = try context.call(method) { $0.id = context.invocation.text(of: item) }
    try context.show(result) { ["\(outcome) \($0.title)"] }
    return try result.value
}

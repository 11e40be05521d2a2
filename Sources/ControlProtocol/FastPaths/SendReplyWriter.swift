import Model

/// Writes replies to `message.send` that differ only in their ID's counter. They are byte for byte those of
/// `DaemonLine`, but what they share is written out only once.
package struct SendReplyWriter {
    private let opening = Array(#"{"jsonrpc":"2.0","id":"#.utf8)
    private let middle: [UInt8]
    private let ending: [UInt8]

    package init(run: Nonce, like reply: SendReply) {
        var rest = reply.fields
        rest["id"] = nil
        middle = Array(#","result":{"id":"\#(run)-"#.utf8)
        ending = Array(#"","#.utf8) + rest.membersText + "}}\n".utf8
    }

    package func write(id: JSON, counter: UInt64, to output: inout [UInt8]) {
        output.append(bytes: opening)
        id.write(to: &output)
        output.append(bytes: middle)
        output.append(decimal: counter)
        output.append(bytes: ending)
    }
}

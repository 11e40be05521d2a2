import Model

/// Writes the `message` events of one sender, topic and moment. They are byte for byte those of
/// `ReceivedMessage.fields`, but what they share is written out only once.
package struct MessageEventWriter {
    private static let opening = #"{"jsonrpc":"2.0","method":"event","params":{"type":"message","#

    /// Each goes as far as the ID's counter: from the start of the line, and from the end of a `seq`.
    private let openingWithoutSeq: [UInt8]
    private let afterSeq: [UInt8]
    private let middle: [UInt8]
    private let ending: [UInt8]
    /// The same two, with what goes around a body that needs no escape.
    private let plain: (middle: [UInt8], ending: [UInt8])

    package init(
        run: Nonce, from: PeerID, name: String, trusted: Bool, topic: String, delivery: Delivery,
        time: Timestamp
    ) {
        let shared: JSONObject = [
            "from": from, "name": name, "trusted": trusted, "topic": topic, "delivery": delivery,
        ]
        openingWithoutSeq = Array(#"\#(Self.opening)"id":"\#(run)-"#.utf8)
        afterSeq = Array(#","id":"\#(run)-"#.utf8)
        middle = Array(#"","#.utf8) + shared.membersText + Array(",".utf8)
        ending = Array(#","time":"\#(time)"}}\#n"#.utf8)
        plain = (middle + #""body":""#.utf8, [UInt8(ascii: "\"")] + ending)
    }

    /// The message's ID must be of the run that was given.
    package func write(_ message: Message, seq: Int?, to output: inout [UInt8]) {
        if let seq {
            output.append(text: Self.opening)
            output.append(text: #""seq":"#)
            output.append(decimal: UInt64(seq))
            output += afterSeq
        } else {
            output += openingWithoutSeq
        }
        output.append(decimal: message.id.counter)
        if message.file == nil, message.body.isPlainJSON {
            output += plain.middle
            output += message.body
            output += plain.ending
            return
        }
        var content = JSONObject()
        content.appendBytes(message.body, as: "body")
        if let file = message.file { content.append(file) }
        output += middle
        output += content.membersText
        output += ending
    }
}

extension JSONObject {
    /// Without the braces.
    fileprivate var membersText: ArraySlice<UInt8> { json.line.dropFirst().dropLast(2) }
}

import Model

/// Writes the `message` events of one sender, run and moment. They are byte for byte those of
/// `ReceivedMessage.fields`, but what they share is written out only once.
package struct MessageEventWriter {
    private static let opening = #"{"jsonrpc":"2.0","method":"event","params":{"type":"message","#

    /// Each goes as far as the ID's counter: from the start of the line, and from the end of a `seq`.
    private let openingWithoutSeq: [UInt8]
    private let afterSeq: [UInt8]
    private let beforeTopic: [UInt8]
    private let afterTopic: [UInt8]
    private let ending: [UInt8]
    /// What goes before and after a body that needs no escape, in a message with the usual topic.
    private let plain: (topic: Topic, middle: [UInt8], ending: [UInt8])

    package init(
        like message: Message, from: PeerID, name: String, trusted: Bool, delivery: Delivery, time: Timestamp
    ) {
        let run = message.id.run
        let sender: JSONObject = ["from": from, "name": name, "trusted": trusted]
        openingWithoutSeq = Array(#"\#(Self.opening)"id":"\#(run)-"#.utf8)
        afterSeq = Array(#","id":"\#(run)-"#.utf8)
        beforeTopic = Array(#"","#.utf8) + sender.membersText + Array(#","topic":"#.utf8)
        afterTopic = Array(#","delivery":"\#(delivery.rawValue)","#.utf8)
        ending = Array(#","time":"\#(time)"}}\#n"#.utf8)
        var middle = beforeTopic
        message.topic.json.write(to: &middle)
        plain = (message.topic, middle + afterTopic + #""body":""#.utf8, [UInt8(ascii: "\"")] + ending)
    }

    /// For messages that have no `seq`.
    package func write(_ records: ArraySlice<MessageRecord>, to output: inout [UInt8]) {
        records.withUnsafeBufferPointer { records in
            for index in records.indices { write(records[index].message, seq: nil, to: &output) }
        }
    }

    /// The message's ID must be of the same run as the first one's.
    @inline(__always)
    package func write(_ message: Message, seq: Int?, to output: inout [UInt8]) {
        if let seq {
            output.append(text: Self.opening)
            output.append(text: #""seq":"#)
            output.append(decimal: UInt64(seq))
            output.append(bytes: afterSeq)
        } else {
            output.append(bytes: openingWithoutSeq)
        }
        output.append(decimal: message.id.counter)
        let isPlain = message.file == nil && message.body.isPlainJSON
        if isPlain, message.topic == plain.topic {
            output.append(bytes: plain.middle)
        } else {
            output += beforeTopic
            message.topic.json.write(to: &output)
            output += afterTopic
            guard isPlain else { return writeContent(of: message, to: &output) }
            output.append(text: #""body":""#)
        }
        output.append(bytes: message.body)
        output.append(bytes: plain.ending)
    }

    private func writeContent(of message: Message, to output: inout [UInt8]) {
        guard message.file != nil else { return write(body: message.body, to: &output) }
        var content = Members(.writing)
        var body = message.body
        var file = message.file
        content.content(&body, &file)
        output += content.object.membersText
        output += ending
    }

    /// Base64 is made a part at a time, so that a large body is not there three times.
    private func write(body: [UInt8], to output: inout [UInt8]) {
        if let text = JSONObject.text(of: body, room: JSONObject.roomOnLine) {
            output.append(text: #""body":"#)
            JSON.string(text).write(to: &output)
            output += ending
            return
        }
        JSON.reserveLine(forBytes: body.count, in: &output)
        output.append(text: #""body_base64":""#)
        let partBytes = 3 << 14
        for start in stride(from: 0, to: body.count, by: partBytes) {
            output.append(text: Base64.encode(Array(body[start...].prefix(partBytes))))
        }
        output += plain.ending
    }
}

extension JSONObject {
    /// Without the braces.
    var membersText: ArraySlice<UInt8> { json.line.dropFirst().dropLast(2) }
}

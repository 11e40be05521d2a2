import Model

package enum Delivery: String, Sendable, JSONChoice {
    case stored, live, unreliable
}

/// A message, as `message.list` and the `message` event show it.
package struct ReceivedMessage: Hashable, Sendable, JSONRecord {
    /// Its place in the inbox. Only stored messages have one.
    package let seq: Int?
    package let id: String
    package let from: PeerID
    package let name: String
    package let trusted: Bool
    package let topic: String
    package let delivery: Delivery
    package let body: [UInt8]
    package let time: Timestamp
    /// The path of the file that it announces.
    package let file: [UInt8]?

    package init(
        seq: Int?, id: String, from: PeerID, name: String, trusted: Bool, topic: String, delivery: Delivery,
        body: [UInt8], time: Timestamp, file: [UInt8]? = nil
    ) {
        self.file = file
        (self.seq, self.id, self.from, self.name, self.trusted) = (seq, id, from, name, trusted)
        (self.topic, self.delivery, self.body, self.time) = (topic, delivery, body, time)
    }

    package init(fields: JSONObject) throws(PeerError) {
        seq = try fields.optional("seq")
        id = try fields.required("id")
        from = try fields.required("from")
        name = try fields.required("name")
        trusted = try fields.required("trusted")
        topic = try fields.required("topic")
        delivery = try fields.required("delivery")
        body = try fields.requiredBytes("body")
        file = try fields.bytes("file")
        time = try fields.required("time")
    }

    package var fields: JSONObject {
        var fields: JSONObject = [
            "type": "message", "seq": seq, "id": id, "from": from, "name": name, "trusted": trusted,
            "topic": topic, "delivery": delivery,
        ]
        if seq == nil { fields["seq"] = nil }
        fields.appendBytes(body, as: "body")
        if let file { fields.appendBytes(file, as: "file") }
        fields.append("time", time.json)
        return fields
    }
}

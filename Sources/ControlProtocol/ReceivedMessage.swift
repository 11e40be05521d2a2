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
    package let file: AnnouncedFile?

    package init(
        seq: Int?, id: String, from: PeerID, name: String, trusted: Bool, topic: String, delivery: Delivery,
        body: [UInt8], time: Timestamp, file: AnnouncedFile? = nil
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
        file = try fields.bytes("file").map { path throws(PeerError) in
            AnnouncedFile(
                path: path, isFolder: try fields.optional("folder"),
                isGone: try fields.optional("file_gone") ?? false)
        }
        time = try fields.required("time")
    }

    package var fields: JSONObject {
        var fields: JSONObject = [
            "type": "message", "seq": seq, "id": id, "from": from, "name": name, "trusted": trusted,
            "topic": topic, "delivery": delivery,
        ]
        if seq == nil { fields["seq"] = nil }
        fields.appendBytes(body, as: "body")
        if let file { fields.append(file) }
        fields.append("time", time.json)
        return fields
    }
}

extension JSONObject {
    mutating func append(_ file: AnnouncedFile) {
        appendBytes(file.path, as: "file")
        if let isFolder = file.isFolder { append("folder", isFolder.json) }
        if file.isGone { append("file_gone", true.json) }
    }
}

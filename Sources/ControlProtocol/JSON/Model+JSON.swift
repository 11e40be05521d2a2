import Model

// How Model's values travel.

extension Timestamp: JSONConvertible {
    package init(json: JSON) throws(PeerError) {
        guard let time = Timestamp(try String(json: json)) else { throw .expected("a time", got: json) }
        self = time
    }
    package var json: JSON { .string(description) }
}

extension PeerID: JSONConvertible {
    package init(json: JSON) throws(PeerError) {
        guard let id = PeerID(try String(json: json)) else {
            throw .expected("a full peer ID of 52 characters, as `peerctl id` prints it", got: json)
        }
        self = id
    }
    package var json: JSON { .string(description) }
}

extension DisplayName: JSONConvertible {
    package init(json: JSON) throws(PeerError) { try self.init(String(json: json)) }
    package var json: JSON { .string(text) }
}

extension Label: JSONConvertible {
    package init(json: JSON) throws(PeerError) { try self.init(String(json: json)) }
    package var json: JSON { .string(text) }
}

extension Topic: JSONConvertible {
    package init(json: JSON) throws(PeerError) { try self.init(String(json: json)) }
    package var json: JSON { .string(text) }
}

extension DiscoveryInfo: JSONRecord {
    package init(fields: JSONObject) throws(PeerError) {
        try self.init(
            fields.members.map { member throws(PeerError) in
                guard !member.key.unicodeScalars.contains("=") else {
                    throw .invalid("the info key \(member.key.quoted) contains \"=\"")
                }
                return try Pair(member.key + "=" + String(json: member.value))
            })
    }
    package var fields: JSONObject { pairs.reduce(into: [:]) { $0.append($1.key, .string($1.value)) } }
}

extension PeerError: JSONRecord {
    package init(fields: JSONObject) throws(PeerError) {
        self.init(Name(try fields.required("name", as: String.self)), try fields.required("message"))
    }

    package var fields: JSONObject { ["name": name.text, "message": message] }
}

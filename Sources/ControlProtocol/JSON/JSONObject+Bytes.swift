import Model

/// Bytes travel as the text member `KEY` where they can, and otherwise as `KEY_base64`.
extension JSONObject {
    /// How much of a line a body may take. The rest is for everything around it.
    static let roomOnLine = Limits.controlLineBytes - (64 << 10)

    /// `room` is how long the escaped text may be, where many must share a line.
    package mutating func appendBytes(_ bytes: [UInt8], as key: String, room: Int? = nil) {
        if let text = Self.text(of: bytes, room: room ?? Self.roomOnLine) {
            append(key, .string(text))
        } else {
            append(key + "_base64", .string(Base64.encode(bytes)))
        }
    }

    /// Nil if the bytes must travel as base64.
    static func text(of bytes: [UInt8], room: Int) -> String? {
        guard let text = String(validating: bytes, as: UTF8.self) else { return nil }
        return bytes.count <= room / 6 || JSON.escapedLength(of: text) <= room ? text : nil
    }

    /// Nil if neither member is there.
    package func bytes(_ key: String) throws(PeerError) -> [UInt8]? {
        let text: String? = try optional(key)
        guard let encoded: String = try optional(key + "_base64") else { return text.map { Array($0.utf8) } }
        guard text == nil else { throw .invalid("give \"\(key)\" or \"\(key)_base64\", not both") }
        guard let bytes = Base64.decode(encoded) else {
            throw .invalid("\"\(key)_base64\" is not valid base64")
        }
        return bytes
    }
}

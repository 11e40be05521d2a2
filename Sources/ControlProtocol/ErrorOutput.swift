import Model

/// What a responder says beside its answer, as a command does on standard error.
package enum ErrorOutput {
    package static let key = "error_output"
    package static let maxBytes = 64 << 10
}

extension JSONObject {
    /// Adds `body`, and `error_output` unless that is empty, in forms that fit one line together.
    package mutating func appendAnswer(_ body: [UInt8], errorOutput: [UInt8]) {
        // An escape takes six bytes at most.
        appendBytes(body, as: "body", room: Self.roomOnLine - 6 * errorOutput.count)
        if !errorOutput.isEmpty { appendBytes(errorOutput, as: ErrorOutput.key) }
    }
}

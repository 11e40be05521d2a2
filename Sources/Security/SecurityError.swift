import COpenSSL

package struct SecurityError: Error, Sendable, CustomStringConvertible {
    package let description: String

    init(_ description: String) { self.description = description }

    /// Takes the cause from OpenSSL's error queue, and leaves the queue empty, as its next call needs.
    init(during operation: String) {
        let reason = ERR_reason_error_string(ERR_peek_last_error()).map { String(cString: $0) }
        ERR_clear_error()
        description = "\(operation) failed" + (reason.map { ": \($0)" } ?? "")
    }
}

func require(_ succeeded: Bool, _ operation: @autoclosure () -> String) throws(SecurityError) {
    guard succeeded else { throw SecurityError(during: operation()) }
}

func require<Value>(_ value: Value?, _ operation: @autoclosure () -> String) throws(SecurityError) -> Value {
    guard let value else { throw SecurityError(during: operation()) }
    return value
}

import Glibc

package struct SystemError: Error, Equatable, Sendable, CustomStringConvertible {
    /// What was tried, to follow "cannot": `open /etc/hosts`.
    package let operation: String
    package let code: Int32

    package init(_ operation: String, code: Int32) {
        self.operation = operation
        self.code = code
    }

    package var cause: String { String(cString: strerror(code)) }
    package var description: String { "cannot \(operation): \(cause)" }
}

/// Makes a libc call that reports failure as -1, again if a signal interrupts it.
@discardableResult
package func systemCall<Result: BinaryInteger>(
    _ operation: @autoclosure () -> String, _ call: () -> Result
) throws(SystemError) -> Result {
    while true {
        let result = call()
        let code = errno
        if result >= 0 { return result }
        if code != EINTR { throw SystemError(operation(), code: code) }
    }
}

/// Like `systemCall`, but nil where a non-blocking descriptor is not ready.
func unlessBlocked<Result: BinaryInteger>(
    _ operation: @autoclosure () -> String, _ call: () -> Result
) throws(SystemError) -> Result? {
    while true {
        let result = call()
        let code = errno
        if result >= 0 { return result }
        if code == EAGAIN { return nil }
        if code != EINTR { throw SystemError(operation(), code: code) }
    }
}

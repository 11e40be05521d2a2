import Model

/// Something that no correct peer sends. It costs the link that it came on.
package struct ProtocolViolation: Error, Equatable, CustomStringConvertible {
    package let description: String

    package init(_ description: String) { self.description = description }

    /// Reads `bytes` with `body`, blaming any failure on the peer that sent `subject`.
    package static func reading<Value>(
        _ subject: @autoclosure () -> String, from bytes: ArraySlice<UInt8>,
        _ body: (inout ByteReader) throws -> Value
    ) throws(ProtocolViolation) -> Value {
        var reader = ByteReader(bytes)
        do {
            return try body(&reader)
        } catch is ByteReader.Truncated {
            throw ProtocolViolation("\(subject()) is cut short")
        } catch {
            throw ProtocolViolation("\(subject()) is malformed: \(error)")
        }
    }
}

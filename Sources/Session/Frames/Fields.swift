import Model

/// Tagged values, for the parts of the protocol that grow. A reader passes over tags it does not know.
package struct Fields {
    private var entries: [(tag: UInt8, value: ArraySlice<UInt8>)] = []

    package init() {}

    package init(reading bytes: ArraySlice<UInt8>) throws(ByteReader.Truncated) {
        var reader = ByteReader(bytes)
        while !reader.isAtEnd { entries.append((try reader.uint8(), try reader.bytes(Int(reader.uint16())))) }
    }

    package var encoded: [UInt8] {
        entries.reduce(into: []) { bytes, entry in
            bytes.append(entry.tag)
            bytes.append(bigEndian: UInt16(entry.value.count))
            bytes += entry.value
        }
    }

    static func write(_ tag: UInt8, text: String, to output: inout [UInt8]) {
        output.append(tag)
        output.append(UInt8(text.utf8.count >> 8))
        output.append(UInt8(text.utf8.count & 255))
        output.append(text: text)
    }

    package mutating func add(_ tag: UInt8, bytes: [UInt8]) { entries.append((tag, bytes[...])) }
    package mutating func add(_ tag: UInt8, text: String) { add(tag, bytes: Array(text.utf8)) }

    package mutating func add(_ tag: UInt8, number: UInt64) {
        var bytes: [UInt8] = []
        bytes.append(bigEndian: number)
        add(tag, bytes: Array(bytes.drop { $0 == 0 }))
    }

    package func values(_ tag: UInt8) -> [ArraySlice<UInt8>] { entries.filter { $0.tag == tag }.map(\.value) }

    package func texts(_ tag: UInt8) throws(ProtocolViolation) -> [String] {
        try values(tag).map { value throws(ProtocolViolation) in
            guard let text = String(validating: value, as: UTF8.self) else {
                throw ProtocolViolation("field \(tag) is not UTF-8")
            }
            return text
        }
    }

    /// Empty if the field is absent.
    package func text(_ tag: UInt8) throws(ProtocolViolation) -> String { try texts(tag).first ?? "" }

    /// False if the field is absent.
    package func flag(_ tag: UInt8) throws(ProtocolViolation) -> Bool { try number(tag) as UInt64 != 0 }

    /// Zero if the field is absent.
    package func number<Number: FixedWidthInteger>(_ tag: UInt8, as _: Number.Type = UInt64.self)
        throws(ProtocolViolation) -> Number
    {
        let bytes = values(tag).first ?? []
        guard bytes.count <= 8, let number = Number(exactly: bytes.bigEndianValue)
        else { throw ProtocolViolation("field \(tag) is too large") }
        return number
    }
}

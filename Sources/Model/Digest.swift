/// FNV-1a, to tell things apart. It guards against accidents, and not against someone who forges it.
package struct Digest {
    private(set) var value: UInt64 = 0xCBF2_9CE4_8422_2325

    package init() {}

    /// Sixteen hexadecimal digits.
    package var text: String { Nonce(value).description }

    package mutating func add(_ bytes: [UInt8]) {
        for byte in bytes { value = (value ^ UInt64(byte)) &* 0x100_0000_01B3 }
    }

    package mutating func add(_ numbers: Int64...) {
        for number in numbers { withUnsafeBytes(of: number.littleEndian) { add(Array($0)) } }
    }
}

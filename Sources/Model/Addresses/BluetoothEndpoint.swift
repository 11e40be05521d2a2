/// An L2CAP listener on a Bluetooth LE device.
package struct BluetoothEndpoint: Hashable, Sendable, CustomStringConvertible {
    /// Six bytes, in the order in which they are written.
    package let address: [UInt8]
    package let isRandom: Bool
    package let psm: UInt16

    package init(address: [UInt8], isRandom: Bool, psm: UInt16) {
        self.address = address
        self.isRandom = isRandom
        self.psm = psm
    }

    package var description: String {
        address.map { String($0, radix: 16, uppercase: true).zeroPadded(to: 2) }.joined(separator: ":")
    }
}

import Model

/// The service data of an advertisement. Flags and a 128-bit UUID leave it 10 of the 31 bytes.
package struct Beacon: Equatable {
    private static let format: UInt8 = 1
    private static let shortIDBytes = 6

    let psm: UInt8
    package let shortID: [UInt8]
    /// Differs between runs, most likely, so that a restart is noticed.
    package let run: [UInt8]

    init(id: PeerID, psm: UInt8, run: Nonce) {
        self.psm = psm
        shortID = Self.shortID(of: id)
        self.run = [run.value >> 8, run.value].map { UInt8(truncatingIfNeeded: $0) }
    }

    /// Ignores whatever follows, which is room for later versions.
    init?(_ bytes: [UInt8]) {
        guard bytes.count >= 10, bytes[0] == Self.format, bytes[1] >= 0x80 else { return nil }
        psm = bytes[1]
        shortID = Array(bytes[2..<8])
        run = Array(bytes[8..<10])
    }

    var bytes: [UInt8] { [Self.format, psm] + shortID + run }

    package static func shortID(of id: PeerID) -> [UInt8] { Array(id.bytes.prefix(shortIDBytes)) }
}

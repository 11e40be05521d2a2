import Glibc
import Model

/// What precedes a member of a pax archive (POSIX.1-2017, pax, "pax Interchange Format").
struct TarHeader {
    static let blockBytes = 512
    private static let nameBytes = 100
    /// The most that eleven octal digits hold.
    private static let largestNumber: Int64 = (1 << 33) - 1

    let path: [UInt8]
    let isFolder: Bool
    let isExecutable: Bool
    let size: Int64
    let modified: FileTime

    static func padding(after count: Int64) -> Int { Int(-count & Int64(blockBytes - 1)) }

    /// Of the whole member: header, content and padding.
    var memberBytes: Int64 {
        let records = Int64(records.count)
        let extended = records == 0 ? 0 : Self.blockBytes + Int(records) + Self.padding(after: records)
        return Int64(extended + Self.blockBytes + Self.padding(after: size)) + size
    }

    func append(to archive: inout [UInt8]) {
        let records = records
        if !records.isEmpty {
            archive += block(name: Array("PaxHeader".utf8), type: "x", size: Int64(records.count))
            archive += records
            archive += [UInt8](repeating: 0, count: Self.padding(after: Int64(records.count)))
        }
        archive += block(name: path, type: isFolder ? "5" : "0", size: size)
    }

    /// For what a ustar block cannot hold.
    private var records: [UInt8] {
        var records: [UInt8] = []
        if path.count > Self.nameBytes { records += Self.record("path", path) }
        if size > Self.largestNumber { records += Self.record("size", Array(String(size).utf8)) }
        if modified.nanoseconds != 0 || !(0...Self.largestNumber).contains(modified.seconds) {
            records += Self.record("mtime", Array(decimalTime.utf8))
        }
        return records
    }

    /// A `FileTime`'s fraction always counts forwards, but a decimal's counts away from zero.
    private var decimalTime: String {
        let (seconds, nanoseconds) = (modified.seconds, modified.nanoseconds)
        guard nanoseconds > 0 else { return String(seconds) }
        guard seconds < 0 else { return "\(seconds).\(String(nanoseconds).zeroPadded(to: 9))" }
        return "-\(-(seconds + 1)).\(String(1_000_000_000 - nanoseconds).zeroPadded(to: 9))"
    }

    /// It starts with its own length, those digits included.
    private static func record(_ key: String, _ value: [UInt8]) -> [UInt8] {
        let rest = key.utf8.count + value.count + 3
        let length = rest + String(rest + String(rest).utf8.count).utf8.count
        return Array((String(length) + " " + key + "=").utf8) + value + [10]
    }

    private func block(name: [UInt8], type: Unicode.Scalar, size: Int64) -> [UInt8] {
        var block = [UInt8](repeating: 0, count: Self.blockBytes)
        block.withUnsafeMutableBufferPointer { buffer in
            guard let field = buffer.baseAddress else { return }
            func put(_ number: Int64, at offset: Int, digits: Int) {
                var (rest, index) = (number < 0 || number > Self.largestNumber ? 0 : number, digits)
                while index > 0 {
                    index -= 1
                    field[offset + index] = 48 + UInt8(rest & 7)
                    rest /= 8
                }
            }
            memcpy(field, name, min(name.count, Self.nameBytes))
            put(isFolder || isExecutable ? 0o755 : 0o644, at: 100, digits: 7)
            put(size, at: 124, digits: 11)
            put(modified.seconds, at: 136, digits: 11)
            field[156] = UInt8(ascii: type)
            memcpy(field + 257, "ustar\000", 8)
            // The checksum counts its own field as spaces.
            memset(field + 148, 32, 8)
            var (sum, index) = (0, 0)
            while index < 265 {
                sum += Int(field[index])
                index += 1
            }
            put(Int64(sum), at: 148, digits: 7)
        }
        return block
    }
}

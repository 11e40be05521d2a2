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

    /// For what a ustar block cannot hold. A time before 1970 loses its fraction.
    private var records: [UInt8] {
        var records: [UInt8] = []
        if path.count > Self.nameBytes { records += Self.record("path", path) }
        if size > Self.largestNumber { records += Self.record("size", Array(String(size).utf8)) }
        if modified.seconds < 0 {
            records += Self.record("mtime", Array(String(modified.seconds).utf8))
        } else if modified.nanoseconds != 0 || modified.seconds > Self.largestNumber {
            let time = String(modified.seconds) + "." + String(modified.nanoseconds).zeroPadded(to: 9)
            records += Self.record("mtime", Array(time.utf8))
        }
        return records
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

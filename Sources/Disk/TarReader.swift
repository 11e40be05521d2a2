import Model

/// Walks a tar archive that a stranger may have written: ustar, with GNU's and pax's long names and sizes.
struct TarReader {
    struct Entry: Equatable {
        /// Empty for the archive's own root.
        var path: [FileName]
        var isDirectory: Bool
        var isExecutable: Bool
        var modified: FileTime
        /// Where its content is in the archive.
        var content: Range<Int64>
        /// For a hard link, the path of the earlier entry that has its content.
        var linkTarget: [FileName]?
    }

    private static let block: Int64 = 512
    private static let maxPathBytes = 4095
    private static let maxDepth = 128
    private static let maxExtensionBytes: Int64 = 64 << 10
    private static let maxExtensions = 8

    private let size: Int64
    /// Where the next header starts.
    private(set) var offset: Int64 = 0

    init(size: Int64) { self.size = size }

    /// Nil at the end mark, without which a cut between entries would pass for the whole.
    /// `read` gives the bytes of a range inside the archive.
    mutating func next(read: (Range<Int64>) throws -> [UInt8]) throws -> Entry? {
        var overrides: [String: [UInt8]] = [:]
        for _ in 0..<Self.maxExtensions {
            guard size - offset >= Self.block, case let header = try read(offset..<offset + Self.block),
                header.count == Self.block
            else { throw Self.invalid("it is cut short") }
            guard header.contains(where: { $0 != 0 }) else {
                let following = try read(offset + Self.block..<min(offset + 2 * Self.block, size))
                if overrides.isEmpty, following.allSatisfy({ $0 == 0 }) { return nil }
                throw Self.invalid("an entry has no header")
            }
            let sum =
                header.reduce(Int64(0)) { $0 + Int64($1) } - header[148..<156].reduce(0) { $0 + Int64($1) }
                + 8 * 32
            guard Self.number(header[148..<156]) == sum else { throw Self.invalid("it is not a tar archive") }
            let type = Unicode.Scalar(header[156])
            let isExtension = type == "L" || type == "K" || type == "x" || type == "g"
            let stated =
                isExtension ? nil : overrides["size"].map { Int64(String(decoding: $0, as: UTF8.self)) }
            guard let length = stated ?? Self.number(header[124..<136]),
                (0...size - offset - Self.block).contains(length),
                !isExtension || length <= Self.maxExtensionBytes
            else { throw Self.invalid("an entry's size is wrong") }
            let content = offset + Self.block..<offset + Self.block + length
            offset = (content.upperBound + Self.block - 1) / Self.block * Self.block
            switch type {
            case "L": overrides["path"] = Array(try read(content).dropLast(while: 0))
            case "K": overrides["linkpath"] = Array(try read(content).dropLast(while: 0))
            case "x": try Self.readPax(read(content)[...], into: &overrides)
            case "g": break
            default: return try Self.entry(header, type: type, overrides: overrides, content: content)
            }
        }
        throw Self.invalid("an entry has too many extended headers")
    }

    private static func entry(
        _ header: [UInt8], type: Unicode.Scalar, overrides: [String: [UInt8]], content: Range<Int64>
    ) throws -> Entry {
        let prefix =
            header[257..<263].elementsEqual("ustar\0".utf8) ? header[345..<500].prefix { $0 != 0 } : []
        let path =
            overrides["path"] ?? Array(prefix) + (prefix.isEmpty ? [] : [47])
            + header[..<100].prefix { $0 != 0 }
        guard ["0", "\0", "1", "5"].contains(type), overrides["sparse"] == nil else {
            throw invalid("\(quoted(path)) is neither a plain file nor a folder")
        }
        let link: [UInt8] = overrides["linkpath"] ?? Array(header[157..<257].prefix(while: { $0 != 0 }))
        let time = overrides["mtime"].flatMap(paxTime) ?? FileTime(seconds: number(header[136..<148]) ?? 0)
        return Entry(
            path: try names(in: path, mayBeRoot: type == "5"), isDirectory: type == "5",
            isExecutable: (number(header[100..<108]) ?? 0) & 0o100 != 0, modified: time, content: content,
            linkTarget: type == "1" ? try names(in: link, mayBeRoot: false) : nil)
    }

    private static func names(in path: [UInt8], mayBeRoot: Bool) throws -> [FileName] {
        let parts = path.split(separator: 47).filter { $0 != [46] }
        guard path.first != 47, path.count <= maxPathBytes, parts.count <= maxDepth,
            !parts.isEmpty || mayBeRoot,
            let names = try? parts.map({ try FileName(Array($0)) })
        else { throw invalid("\(quoted(path)) is not a path inside the folder") }
        return names
    }

    private static func quoted(_ path: [UInt8]) -> String { String(decoding: path, as: UTF8.self).quoted }

    /// Records of the form `LENGTH key=value` and a newline.
    private static func readPax(_ bytes: ArraySlice<UInt8>, into overrides: inout [String: [UInt8]]) throws {
        var rest = bytes
        while let space = rest.firstIndex(of: 32) {
            guard let length = Int(String(decoding: rest[..<space], as: UTF8.self)),
                length > space - rest.startIndex + 1,
                length <= rest.count, case let record = rest.prefix(length).dropLast()[space...].dropFirst(),
                let equals = record.firstIndex(of: 61)
            else { throw invalid("a pax header is malformed") }
            let key = String(decoding: record[..<equals], as: UTF8.self)
            if ["path", "linkpath", "size", "mtime"].contains(key) {
                overrides[key] = Array(record[equals...].dropFirst())
            }
            if key.hasPrefix("GNU.sparse") { overrides["sparse"] = [] }
            rest = rest.dropFirst(length)
        }
    }

    private static func paxTime(_ bytes: [UInt8]) -> FileTime? {
        let text = String(decoding: bytes, as: UTF8.self)
        let (whole, fraction) = text.cut(at: ".") ?? (text, "")
        guard let seconds = Int64(whole), let nanoseconds = UInt32((fraction + "000000000").prefix(9)) else {
            return nil
        }
        guard whole.hasPrefix("-"), nanoseconds > 0, seconds > .min else {
            return FileTime(seconds: seconds, nanoseconds: Int(nanoseconds))
        }
        return FileTime(seconds: seconds - 1, nanoseconds: 1_000_000_000 - Int(nanoseconds))
    }

    /// Octal or, with the top bit set, two's complement in base 256.
    private static func number(_ field: ArraySlice<UInt8>) -> Int64? {
        guard let first = field.first, first >= 0x80 else {
            let digits = field.drop { $0 == 32 }.prefix { $0 != 0 && $0 != 32 }
            return digits.isEmpty ? 0 : Int64(String(decoding: digits, as: UTF8.self), radix: 8)
        }
        var value: Int64 = first == 0xFF ? -1 : Int64(first & 0x7F)
        for byte in field.dropFirst() {
            guard (Int64.min >> 8...Int64.max >> 8).contains(value) else { return nil }
            value = value << 8 | Int64(byte)
        }
        return value
    }

    static func invalid(_ cause: String) -> PeerError {
        PeerError(.invalidArchive, "the folder's archive is refused: \(cause)")
    }
}

extension [UInt8] {
    fileprivate func dropLast(while byte: UInt8) -> ArraySlice<UInt8> {
        self[..<(lastIndex { $0 != byte }.map { $0 + 1 } ?? 0)]
    }
}

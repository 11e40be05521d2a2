import Model

/// Makes a stream fit for a terminal, wherever it happens to be cut into pieces.
struct StreamEscaper {
    /// The start of a character, or a carriage return that a line feed may follow.
    private var held: [UInt8] = []

    /// An empty piece is the end. Tabs and line ends stay as they are.
    mutating func escape(_ piece: [UInt8]) -> [UInt8] {
        let bytes = held + piece
        held = piece.isEmpty ? [] : bytes.suffix(Self.unfinishedCount(of: bytes))
        var (result, start) = ([UInt8](), 0)
        let end = bytes.count - held.count
        for index in 0..<end {
            let endsLine = bytes[index] == 10 || bytes[index...].starts(with: [13, 10])
            guard endsLine || bytes[index] == 9 else { continue }
            result += bytes[start..<index].escaped.utf8
            result.append(bytes[index])
            start = index + 1
        }
        return result + bytes[start..<end].escaped.utf8
    }

    private static func unfinishedCount(of bytes: [UInt8]) -> Int {
        if bytes.last == 13 { return 1 }
        guard let lead = bytes.suffix(3).lastIndex(where: { $0 & 0xC0 != 0x80 }) else { return 0 }
        let count = bytes.count - lead
        return count < (~bytes[lead]).leadingZeroBitCount ? count : 0
    }
}

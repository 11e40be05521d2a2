/// The names to try for a file, in order: a number is added to one that is taken, and one that the disk
/// refuses is made plainer.
package struct NameChoice: Sendable {
    /// What eCryptfs leaves of 255, less room for a number.
    private static let shortBytes = 128
    private static let underscore = UInt8(ascii: "_")
    private static let forbiddenOnWindows = Set(#""*:<>?\|"#.utf8)

    package let wanted: FileName
    private var base: FileName
    private var number = 1
    private var refusals = 0

    package init(_ wanted: FileName) {
        self.wanted = wanted
        base = wanted
    }

    package var name: FileName { number == 1 ? base : base.numbered(number) }

    /// Whether the disk has made us change more than add a number.
    package var isAltered: Bool { base != wanted }

    package mutating func skipTaken() { number += 1 }

    /// False if there is no plainer name.
    package mutating func skipRefused() -> Bool {
        while refusals < 2 {
            refusals += 1
            guard let plainer = try? FileName(refusals == 1 ? portable : plainest), plainer != base else {
                continue
            }
            base = plainer
            number = 1
            return true
        }
        return false
    }

    /// Within the rules of Windows, which FAT, exFAT, NTFS and SMB follow.
    private var portable: [UInt8] {
        let isText = String(validating: wanted.bytes, as: UTF8.self) != nil
        var bytes = wanted.bytes.map { byte in
            byte < 32 || Self.forbiddenOnWindows.contains(byte) || (byte > 127 && !isText)
                ? Self.underscore : byte
        }
        if bytes.last == UInt8(ascii: ".") || bytes.last == UInt8(ascii: " ") {
            bytes[bytes.count - 1] = Self.underscore
        }
        return bytes
    }

    /// Short ASCII with the same ending. The first underscore keeps it from being a
    /// device's name, as `CON` is.
    private var plainest: [UInt8] {
        let ascii = portable.map { $0 > 126 ? Self.underscore : $0 }
        let ending = ascii.suffix(16)
        return [Self.underscore] + ascii.dropLast(ending.count).prefix(Self.shortBytes - 17) + ending
    }
}

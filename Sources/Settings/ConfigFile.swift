import Linux
import Model

/// A value for a key, and where it was written.
struct Assignment {
    let key: SettingKey
    let value: String
    /// What an error about it starts with: `peerd.conf:3: Port`, or `--port`.
    let origin: String
}

/// Reads `Key=Value` files, in whatever way an editor has saved them.
enum ConfigFile {
    private static let maxBytes = 1 << 20

    static func assignments(in path: String) throws(SystemError) -> [Result<Assignment, PeerError>] {
        try lines(of: path).compactMap { number, line in
            let place = "\(path):\(number)"
            guard !(line.hasPrefix("[") && line.hasSuffix("]")) else { return nil }
            guard let (word, text) = line.cut(at: "="), !word.isEmpty else {
                return .failure(.invalid("\(place): \(line.quoted) is not of the form Key=Value"))
            }
            let spelling = word.trimmed.lowercased().filter { $0 != "-" && $0 != "_" }
            guard let key = SettingKey.all.first(where: { $0.name.lowercased() == spelling }) else {
                let hint = Spelling.hint(for: word.trimmed, in: SettingKey.all.map(\.name))
                return .failure(.invalid("\(place): unknown key \(word.trimmed.quoted)\(hint)"))
            }
            guard !text.unicodeScalars.contains("\u{FFFD}") else {
                return .failure(
                    .invalid("\(place): \(key.name): the value is not UTF-8; save the file as UTF-8"))
            }
            // The C library would take it for the end of a path or a glob.
            guard !text.utf8.contains(0) else {
                return .failure(.invalid("\(place): \(key.name): the value contains a NUL; remove it"))
            }
            var value = Self.value(from: text)
            if key.takesPath, !value.isEmpty, !value.hasPrefix("/") {
                value = Files.parent(of: path) + "/" + value
            }
            return .success(Assignment(key: key, value: value, origin: "\(place): \(key.name)"))
        }
    }

    /// Those that are neither blank nor comments, trimmed, with their numbers.
    static func lines(of path: String) throws(SystemError) -> [(number: Int, text: String)] {
        allLines(in: try Files.read(path, limit: maxBytes)).enumerated().map { ($0 + 1, $1) }
            .filter { !isComment($1) }
    }

    /// Each is trimmed.
    static func allLines(in bytes: [UInt8]) -> [String] {
        decode(bytes)
            .split(omittingEmptySubsequences: false) { $0 == "\n" || $0 == "\r\n" || $0 == "\r" }
            .map { String($0.unicodeScalars.drop { $0 == "\u{FEFF}" }).trimmed }
    }

    /// A blank line counts as one.
    static func isComment(_ line: String) -> Bool {
        line.isEmpty || line.hasPrefix("#") || line.hasPrefix(";")
    }

    /// UTF-8, unless a byte order mark says UTF-16.
    private static func decode(_ bytes: [UInt8]) -> String {
        guard bytes.starts(with: [0xFF, 0xFE]) || bytes.starts(with: [0xFE, 0xFF]) else {
            return String(decoding: bytes, as: UTF8.self)
        }
        var reader = ByteReader(bytes[...])
        var units: [UInt16] = []
        while let unit = try? reader.uint16() { units.append(bytes[0] == 0xFF ? unit.byteSwapped : unit) }
        return String(decoding: units, as: UTF16.self)
    }

    /// Without its quotes, or the comment after it: a `#` between spaces, so that `Room #4` stays whole.
    static func value(from text: String) -> String {
        let characters = Array(text.trimmed)
        let pairs: [Character: Character] = ["\"": "\"", "'": "'", "“": "”"]
        if let closing = characters.first.flatMap({ pairs[$0] }),
            let end = characters.dropFirst().firstIndex(of: closing),
            characters[(end + 1)...].first(where: { !$0.isWhitespace }) ?? "#" == "#"
        {
            return String(characters[1..<end])
        }
        let isSpace = { (index: Int) in !characters.indices.contains(index) || characters[index].isWhitespace
        }
        let comment = characters.indices.first { characters[$0] == "#" && isSpace($0 - 1) && isSpace($0 + 1) }
        return String(characters[..<(comment ?? characters.endIndex)]).trimmed
    }
}

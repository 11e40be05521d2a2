import Model

/// A fleet's rules: `Allow=` lines, as they would stand in peerd.conf.
package struct RuleFile: Equatable, Sendable {
    package static let maxBytes = 128 << 10
    package static let standard = RuleFile(
        salvaging: Array(
            "Allow=role:admin all *\nAllow=member read *\nAllow=member send,file,set * at admin\n".utf8))

    /// With its comments. Each line ends in a newline.
    package let text: String
    package let rules: [Rule]

    /// The error names the first line that is wrong.
    package init(_ bytes: [UInt8]) throws(PeerError) {
        let tooLarge = PeerError(.tooLarge, "the rules pass the limit of \(ByteCount.spoken(Self.maxBytes))")
        guard bytes.count <= 2 * Self.maxBytes else { throw tooLarge }
        let lines = ConfigFile.allLines(in: bytes)
        var rules: [Rule] = []
        for (index, line) in lines.enumerated() where !ConfigFile.isComment(line) {
            do { rules.append(try Self.rule(on: line)) } catch {
                throw .invalid("line \(index + 1): \(error)")
            }
            guard rules.count <= Rule.maxCount else {
                throw PeerError(.tooLarge, "line \(index + 1): there are more than \(Rule.maxCount) rules")
            }
        }
        self.rules = rules
        text = Self.text(of: lines)
        guard text.utf8.count <= Self.maxBytes else { throw tooLarge }
    }

    /// For rules that a fleet has signed. A line that only a later release can read allows nothing here.
    package init(salvaging bytes: [UInt8]) {
        let lines = ConfigFile.allLines(in: bytes)
        rules = Array(
            lines.filter { !ConfigFile.isComment($0) }.compactMap { try? Self.rule(on: $0) }.prefix(
                Rule.maxCount))
        text = Self.text(of: lines)
    }

    private static func text(of lines: [String]) -> String {
        let count = lines.lastIndex { !$0.isEmpty }.map { $0 + 1 } ?? 0
        return lines.prefix(count).map { $0 + "\n" }.joined()
    }

    private static func rule(on line: String) throws(PeerError) -> Rule {
        guard !line.unicodeScalars.contains("\u{FFFD}") else {
            throw .invalid("it is not UTF-8; save the file as UTF-8")
        }
        guard let (key, value) = line.cut(at: "=") else {
            throw .invalid("\(line.quoted) is not of the form Allow=WHO ACTIONS TOPICS")
        }
        guard key.trimmed.lowercased() == "allow" else {
            throw .invalid("unknown key \(key.trimmed.quoted); did you mean \"Allow\"?")
        }
        let rule = try Rule(ConfigFile.value(from: value))
        guard !rule.who.isLocal else {
            throw .invalid(
                "\(rule.who.description.quoted) belongs to one machine; put that rule in its peerd.conf")
        }
        return rule
    }
}

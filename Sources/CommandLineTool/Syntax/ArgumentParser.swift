import ControlProtocol
import Model

/// Reads a command line against the table of commands.
enum ArgumentParser {
    enum Outcome {
        case nothing, version
        case help(Command?)
        case run(Invocation)
    }

    private struct GivenOption {
        let spelling: String
        var value: [UInt8]?
    }

    private static let dash = UInt8(ascii: "-")

    static func parse(_ line: [[UInt8]]) throws -> Outcome {
        let (given, words, afterDashes) = separate(line)
        let start = words.prefix(2).map { String(decoding: $0, as: UTF8.self) }
        let nameLength = Command.nameLength(in: start)
        let command = try start.isEmpty ? nil : Command.named(start.prefix(nameLength).joined(separator: " "))
        if given.contains(where: { $0.spelling == Option.help.spelling }) { return .help(command) }
        if given.contains(where: { $0.spelling == Option.version.spelling }) { return .version }
        guard let command else {
            _ = try options(given, of: nil)
            return .nothing
        }
        var invocation = Invocation(command: command, options: try options(given, of: command))
        invocation.arguments = try arguments(words.dropFirst(nameLength), of: invocation)
        invocation.wordsAfterDashes = min(afterDashes, words.count - nameLength)
        try command.check(invocation)
        return .run(invocation)
    }

    /// Options may precede the command, so those of every command are known here.
    private static func separate(_ line: [[UInt8]]) -> (
        options: [GivenOption], words: [[UInt8]], afterDashes: Int
    ) {
        var (options, words) = ([GivenOption](), [[UInt8]]())
        var rest = line[...]
        while let word = rest.popFirst(), word != [dash, dash] {
            // A lone dash and a negative number are ordinary words.
            guard word.count > 1, word[0] == dash, !(48...57).contains(word[1]) else {
                words.append(word)
                continue
            }
            let name = word.prefix { $0 != UInt8(ascii: "=") }
            let spelling = String(decoding: name, as: UTF8.self)
            var option = GivenOption(spelling: spelling == "-h" ? Option.help.spelling : spelling)
            if name.count < word.count {
                option.value = Array(word[(name.count + 1)...])
            } else if rest.first?.starts(with: [dash, dash]) == false, takesValue(spelling) {
                option.value = rest.popFirst()
            }
            options.append(option)
        }
        return (options, words + rest, rest.count)
    }

    /// An option takes a value in all the commands that have it, or in none.
    private static func takesValue(_ spelling: String) -> Bool {
        let find = { (options: [Option]) in options.first { $0.spelling == spelling } }
        let option = find(Option.global) ?? find(Command.first { find($0.options) != nil }?.options ?? [])
        return option?.value != nil
    }

    private static func options(_ given: [GivenOption], of command: Command?)
        throws(PeerError) -> [String: [JSON]]
    {
        let known = (command?.options ?? []) + Option.global
        var values: [String: [JSON]] = [:]
        for item in given {
            guard let option = known.first(where: { $0.spelling == item.spelling }) else {
                throw unknown(item.spelling, among: known, of: command)
            }
            switch (option.value, item.value) {
            case (nil, nil): values[option.name] = []
            case (nil, _?): throw .invalid("\(option.spelling) takes no value")
            case (let value?, nil): throw .invalid("\(option.spelling) needs a value: \(value.name)")
            case (let value?, let word?):
                guard values[option.name] == nil || option.repetition != .refused else {
                    throw .invalid("\(option.spelling) may be given only once")
                }
                values[option.name, default: []].append(try read(word, as: value.kind, for: option.spelling))
            }
        }
        return values
    }

    private static func unknown(_ spelling: String, among known: [Option], of command: Command?) -> PeerError
    {
        let problem = "\(command?.name ?? "peerctl") has no option \(spelling.quoted)"
        // Compared without the dashes, which would make any two short names look alike.
        let bare = String(spelling.drop { $0 == "-" })
        if let nearest = Spelling.nearest(to: bare, in: known.map(\.name)), bare.count > 1 {
            return .invalid("\(problem); did you mean \"--\(nearest)\"?")
        }
        guard let command else { return .invalid("\(problem); see `peerctl help`") }
        let takesWords = command.arguments.contains { $0.kind == .bytes || $0.kind == .anyPath }
        return command.misuse(problem + (takesWords ? " (put -- before words that start with a dash)" : ""))
    }

    private static func arguments(_ words: ArraySlice<[UInt8]>, of invocation: Invocation)
        throws(PeerError) -> [String: [[UInt8]]]
    {
        let command = invocation.command
        var rest = words
        var values: [String: [[UInt8]]] = [:]
        for argument in command.arguments where !argument.replacedBy.contains(where: invocation.has) {
            let taken = rest.prefix(argument.count == .any ? rest.count : 1)
            guard !taken.isEmpty || argument.count != .one else {
                let choices = [argument.name] + argument.replacedBy.map(\.spelling)
                throw command.misuse("\(command.name) needs \(choices.joined(separator: " or "))")
            }
            for word in taken { _ = try read(word, as: argument.kind, for: argument.name) }
            values[argument.name] = Array(taken)
            rest = rest.dropFirst(taken.count)
        }
        guard let extra = rest.first else { return values }
        throw command.misuse("unexpected argument \(String(decoding: extra, as: UTF8.self).quoted)")
    }

    private static func read(_ word: [UInt8], as kind: ValueKind, for name: String) throws(PeerError) -> JSON
    {
        do { return try kind.parse(word) } catch { throw .invalid("\(name): \(error.message)") }
    }
}

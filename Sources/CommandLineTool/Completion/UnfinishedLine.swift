/// The words before the cursor, read as `ArgumentParser` would, but with nothing refused.
struct UnfinishedLine {
    /// The command's name and its arguments.
    private(set) var words: [String] = []
    private(set) var optionsHaveEnded = false
    private(set) var socket: String?
    /// Spellings, in order.
    private var givenOptions: [String] = []
    private var lastOptionAwaitsValue = false

    init(_ line: [String]) {
        for word in line {
            if lastOptionAwaitsValue, !word.hasPrefix("--") {
                take(value: word)
            } else if optionsHaveEnded || !word.hasPrefix("-") || word == "-" {
                words.append(word)
            } else if word == "--" {
                (optionsHaveEnded, lastOptionAwaitsValue) = (true, false)
            } else if let (spelling, value) = word.cut(at: "=") {
                givenOptions.append(spelling)
                take(value: value)
            } else {
                givenOptions.append(word)
                lastOptionAwaitsValue = valueKind(of: word) != nil
            }
        }
    }

    private mutating func take(value: String) {
        if givenOptions.last == Option.socket.spelling { socket = value }
        lastOptionAwaitsValue = false
    }

    private var nameLength: Int { Command.nameLength(in: words) }

    private var command: Command? {
        let name = words.prefix(nameLength).joined(separator: " ")
        return Command.all.first { $0.name == name }
    }

    var options: [Option] { (command?.options ?? []) + Option.global }

    var awaitedValue: ValueKind? { lastOptionAwaitsValue ? givenOptions.last.flatMap(valueKind) : nil }

    var nextArgument: Argument? {
        let arguments = (command?.arguments ?? []).filter {
            !$0.replacedBy.contains { givenOptions.contains($0.spelling) }
        }
        return arguments.enumerated().first { $1.count == .any || $0 == words.count - nameLength }?.element
    }

    /// Options may precede their command, so until there is one those of every command count.
    func valueKind(of spelling: String) -> ValueKind? {
        let known = command == nil ? Option.global + Command.all.flatMap(\.options) : options
        return known.first { $0.spelling == spelling }?.value?.kind
    }
}

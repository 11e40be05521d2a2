import Model

extension Argument {
    static let message = Argument(
        name: "MESSAGE", kind: .bytes, count: .any,
        summary: "Words, joined by spaces; a lone - sends all of standard input as one message")
}

extension Invocation {
    var messageIsStandardInput: Bool { words(of: .message) == [Array("-".utf8)] }
}

extension Context {
    /// What `Argument.message` stands for.
    func messageBody() throws -> [UInt8] { try body(of: .message, upTo: Limits.messageBytes, per: "message") }

    /// The argument's words joined by spaces, or for a lone dash all of standard input.
    func body(of argument: Argument, upTo limit: Int, per unit: String) throws -> [UInt8] {
        let words = invocation.words(of: argument)
        guard words == [Array("-".utf8)] else { return Array(words.joined(separator: [32])) }
        return try console.readAll(upTo: limit, per: unit)
    }
}

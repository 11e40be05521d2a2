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
    func messageBody() throws -> [UInt8] {
        guard invocation.messageIsStandardInput else {
            return Array(invocation.words(of: .message).joined(separator: [32]))
        }
        guard let body = try console.readAll(upTo: Limits.messageBytes) else {
            throw PeerError.overMessageLimit("standard input")
        }
        return body
    }
}

import ControlProtocol

/// A command line that has passed the checks of its command's row.
struct Invocation {
    let command: Command
    /// By option name. A flag has no values.
    var options: [String: [JSON]] = [:]
    /// By argument name.
    var arguments: [String: [[UInt8]]] = [:]
    /// How many of the arguments came after `--`.
    var wordsAfterDashes = 0

    func has(_ option: Option) -> Bool { options[option.name] != nil }

    /// Nil if it was not given. `Value` must suit the option's kind.
    func value<Value: JSONConvertible>(of option: Option) -> Value? {
        guard let values = options[option.name], let last = values.last else { return nil }
        guard let value = try? Value(json: option.repetition == .adds ? .array(values) : last) else {
            preconditionFailure("\(option.spelling) is not a \(Value.self)")
        }
        return value
    }

    /// For an argument that the parser has seen to be there.
    func text(of argument: Argument) -> String { self[argument] ?? "" }

    subscript(argument: Argument) -> String? {
        words(of: argument).first.map { String(decoding: $0, as: UTF8.self) }
    }

    func words(of argument: Argument) -> [[UInt8]] { arguments[argument.name] ?? [] }
}

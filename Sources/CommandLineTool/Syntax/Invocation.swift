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

    /// Nil if it was not given, and true for a flag that was. As `JSON`, it is ready to be a call's parameter.
    subscript(option: Option) -> JSON? {
        guard let values = options[option.name] else { return nil }
        if option.value == nil { return .bool(true) }
        return option.repetition == .adds ? .array(values) : values.last
    }

    /// `Value` must suit the option's kind.
    func value<Value: JSONConvertible>(of option: Option) -> Value? {
        self[option].map {
            guard let value = try? Value(json: $0) else {
                preconditionFailure("\(option.spelling) is not a \(Value.self)")
            }
            return value
        }
    }

    subscript(argument: Argument) -> String? {
        words(of: argument).first.map { String(decoding: $0, as: UTF8.self) }
    }

    func words(of argument: Argument) -> [[UInt8]] { arguments[argument.name] ?? [] }
}

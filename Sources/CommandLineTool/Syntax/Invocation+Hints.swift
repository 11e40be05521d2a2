import Model

extension Invocation {
    /// MQTT's wildcards are plain characters here, so a filter that has one as a level most
    /// likely matches nothing.
    var hints: [String] {
        let fromOptions = command.options.filter { $0.value?.kind == .topicFilter }
            .flatMap { options[$0.name] ?? [] }.compactMap { try? String(json: $0) }
        let fromArguments = command.arguments.filter { $0.kind == .topicFilter }.compactMap { self[$0] }
        return (fromOptions + fromArguments).compactMap { filter in
            let levels = filter.split(separator: "/", omittingEmptySubsequences: false)
            guard let wildcard = levels.first(where: { $0 == "+" || $0 == "#" }) else { return nil }
            let meant = levels.map { $0 == "+" || $0 == "#" ? "*" : $0 }.joined(separator: "/")
            return "\"\(wildcard)\" is a plain character in a filter; did you mean \(meant.quoted)?"
        }
    }
}

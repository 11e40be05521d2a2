private let count = Option(name: "count", value: ("N", .number), summary: "Stop after N answers")

extension Command {
    static let prompt = Command(
        name: "prompt", usage: ["[--count N]"],
        summary: "Ask about each invitation and file offer as it comes",
        details: "It reads y or n from standard input until that ends. Strangers wait only where Admit=ask. "
            + "If --timeout passes first, it exits 5.",
        options: [count],
        examples: ["peerctl prompt", "echo y | peerctl prompt --count 1"],
        run: { try Prompter($0).run(answering: $0.invocation.value(of: count)) })
}

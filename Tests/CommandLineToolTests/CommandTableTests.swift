import Testing

@testable import CommandLineTool

struct CommandTableTests {
    @Test(arguments: Command.all.map(\.name))
    func everyExampleParsesAsItsCommand(name: String) throws {
        let examples = try Command.named(name).examples
        #expect(!examples.isEmpty)
        for example in examples {
            let words = example.split(separator: " ").drop { $0 != "peerctl" }.dropFirst()
            let line = words.prefix { !["|", "<", ">"].contains($0) }.joined(separator: " ")
            #expect(try invocation(parse(line)).command.name == name)
        }
    }

    @Test(arguments: Command.all.map(\.name))
    func helpIsCompleteAndFitsATerminal(name: String) throws {
        let command = try Command.named(name)
        let page = Help.page(for: command)
        for part in command.examples + command.options.map(\.spelling) { #expect(page.contains(part)) }
        #expect(Help.overview.contains("\n  \(name) "))
        for line in (page + "\n" + Help.overview).split(separator: "\n") {
            #expect(line.count <= Help.width && line.last != " ")
        }
    }

    @Test func helpStartsWithListAndSendAndNamesEachCommandOnce() {
        let names = Command.all.map(\.name)
        #expect(names.starts(with: ["list", "send"]) && Set(names).count == names.count)
    }

    @Test func theFamiliesAreThoseOfTheCommands() {
        let firstWords = Command.all.compactMap { $0.name.cut(at: " ").map { String($0.0) } }
        #expect(Set(firstWords) == Set(Command.families))
    }

    @Test func anOptionTakesAValueEverywhereOrNowhere() {
        let options = Option.global + Command.all.flatMap(\.options)
        for (name, uses) in Dictionary(grouping: options, by: \.name) {
            #expect(Set(uses.map { $0.value == nil }).count == 1, "\(name)")
        }
    }
}

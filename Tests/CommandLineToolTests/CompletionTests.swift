import ControlProtocol
import Model
import Testing

@testable import CommandLineTool

struct CompletionTests {
    private static func peers(named names: [String]) -> [PeerSummary] {
        zip(UInt8(0)..., names).map { number, name in
            PeerSummary {
                $0.id = PeerID(bytes: Array(repeating: number, count: 32)) ?? .placeholder
                $0.name = name
            }
        }
    }

    private let completer = Completer { peers(named: [$0.map { "at \($0)" } ?? "bob"]) }

    @Test(arguments: [
        ("send ", ["bob"]),
        ("--topic t send b", ["bob"]),
        ("send --lines ", ["bob"]),
        ("send bob ", []),
        ("send bob -- --", []),
        ("send --topic ", []),
        ("watch --from ", ["bob"]),
        ("watch --from=", [#"--from\=bob"#]),
        ("wait --count 2 ", []),
        ("--socket 'x y' ping ", [#"at\ x\ y"#]),
        ("ping --socket=x ", [#"at\ x"#]),
        ("trust ", []),
        ("help compl", ["completion"]),
        ("completion z", ["zsh"]),
        ("advertise o", ["on", "off"]),
        ("nonsense ", []),
    ])
    func offersWhatMayComeNext(line: String, words: [String]) {
        let kept = "peerctl " + line.dropLast(line.reversed().prefix { $0 != " " }.count)
        let replaced = String(("peerctl " + line).dropFirst(kept.count))
        #expect(Shell.bash.answer([kept, replaced], from: completer) == ["words"] + words)
    }

    @Test(arguments: Command.all.map(\.name))
    func everyCommandAndOptionIsOfferedAndInTheManual(name: String) throws {
        let options = try (Command.named(name).options + Option.global)
        let words = ["peerctl"] + name.split(separator: " ").map(String.init)
        let offered = Shell.zsh.answer(words + ["-"], from: completer)
        let manual = ManPage.lines.joined(separator: "\n")
        let commands = Shell.zsh.answer(words.dropLast() + [""], from: completer)
        #expect(commands.contains { $0.hasPrefix(words[words.count - 1] + "\t") })
        #expect(manual.contains("\n.SS \(ManPage.roff(name))\n"))
        for option in options {
            #expect(offered.contains("\(option.spelling)\t\(option.summary)"))
            #expect(manual.contains(ManPage.roff(option.spelling)))
        }
    }

    @Test(arguments: [["twin", "twin"], ["--json"], ["~root"], [""], ["a\u{202E}b"]])
    func anIDStandsInForANameThatWouldMislead(names: [String]) {
        let peers = Self.peers(named: names)
        let expected = peers.map { Completer.Candidate(word: "\($0.id)", summary: $0.name.printable) }
        #expect(Completer { _ in peers }.offer(after: ["ping"], current: "") == .words(expected))
    }
}

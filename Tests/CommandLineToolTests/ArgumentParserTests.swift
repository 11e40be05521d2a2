import ControlProtocol
import Model
import TestSupport
import Testing

@testable import CommandLineTool

/// Splits at spaces; `''` is an empty word.
func parse(_ line: String) throws -> ArgumentParser.Outcome {
    try ArgumentParser.parse(line.split(separator: " ").map { Array($0.utf8.filter { $0 != 39 }) })
}

func invocation(_ outcome: ArgumentParser.Outcome) throws -> Invocation {
    try #require({ if case .run(let invocation) = outcome { invocation } else { nil } }())
}

struct ArgumentParserTests {
    private func summary(_ outcome: ArgumentParser.Outcome) -> String {
        switch outcome {
        case .nothing: return "nothing"
        case .version: return "version"
        case .help(let command): return "help on \(command?.name ?? "all")"
        case .run(let invocation):
            let arguments = invocation.arguments.filter { !$1.isEmpty }.map {
                "\($0)=\($1.map(\.escaped).joined(separator: "|"))"
            }
            let options = invocation.options.map { $0 + $1.map { ":" + $0.text }.joined() }
            return ([invocation.command.name] + (arguments + options).sorted()).joined(separator: " ")
        }
    }

    @Test(arguments: [
        ("", "nothing"),
        ("--json", "nothing"),
        ("--version", "version"),
        ("-h", "help on all"),
        ("send --help", "help on send"),
        ("--help wait --bogus", "help on wait"),
        ("--json list --all", "list all json"),
        ("--socket /s id", #"id socket:"/s""#),
        ("id --socket=/a=b", #"id socket:"/a=b""#),
        ("--topic list send bob hi", #"send MESSAGE=hi PEER=bob topic:"list""#),
        ("send bob a --timeout 500ms b", "send MESSAGE=a|b PEER=bob timeout:0.5"),
        ("send bob -- --json --help --", "send MESSAGE=--json|--help|-- PEER=bob"),
        ("send -- -bob hi", "send MESSAGE=hi PEER=-bob"),
        ("send bob -5 -", "send MESSAGE=-5|- PEER=bob"),
        ("send bob '' --topic=", #"send MESSAGE= PEER=bob topic:"""#),
        ("send bob --lines", "send PEER=bob lines"),
        ("send bob --lines -", "send MESSAGE=- PEER=bob lines"),
        ("wait --count 2", "wait count:2"),
        ("watch --guests", "watch guests"),
        ("list --match a=1 --match=b=2", #"list match:"a=1":"b=2""#),
    ])
    func understands(line: String, meaning: String) throws {
        #expect(summary(try parse(line)) == meaning)
    }

    @Test(arguments: [
        ("lsit", #"there is no command "lsit"; did you mean "list"?"#),
        ("frobnicate", "see `peerctl help`"),
        ("\u{1B}[2J", #""\x1b[2J""#),
        ("--verison", #"did you mean "--version"?"#),
        ("list --al", #"did you mean "--all"?"#),
        ("list -json", #"did you mean "--json"?"#),
        ("id --raw", #"id has no option "--raw"; see"#),
        ("send bob -x", "put -- before"),
        ("list --all=yes", "--all takes no value"),
        ("inbox --after", "--after needs a value"),
        ("send bob hi --topic --json", "--topic needs a value"),
        ("inbox --after -1", "whole number"),
        ("inbox --limit 99999999999999999999", "whole number"),
        ("inbox --from a --from b", "only once"),
        ("id --timeout soon", "--timeout: \"soon\" is not a duration"),
        ("id --socket=", "--socket: it is empty"),
        ("id extra", #"unexpected argument "extra""#),
        ("ping", "ping needs PEER"),
        ("ping ''", "PEER: it is empty"),
        ("wait", "wait needs PEER or --count"),
        ("wait bob --count 1", #"unexpected argument "bob""#),
        ("send bob", "send needs MESSAGE"),
        ("send bob hi --lines", "takes no MESSAGE"),
        ("send bob hi --topic a*", "--topic: the topic"),
        ("list --match role", "key=value"),
        ("watch --raw --json", "not both"),
        ("trust bob", "not a full peer ID"),
        ("send --all --group g hi", "only one of"),
        ("request --to a --all t", "only one of"),
        ("send --all", "needs MESSAGE"),
        ("send-file bob a --ttl 5", "--ttl needs --queue"),
        ("send bob hi --queue --delivery live", "--queue is only for"),
        ("send bob hi --key k --delivery unreliable", "--key is only for"),
        ("send bob hi --delivery fast", "stored, live, unreliable"),
        ("request bob", "needs TOPIC"),
        ("watch reboot", "put -- before a command"),
        ("watch reboot -- now", "put -- before a command"),
        ("watch --raw -- cat", "not both"),
        ("watch --guests --trusted -- cat", "not both"),
        ("respond t", "needs -- COMMAND"),
        ("respond t cat", "put -- before a command"),
        ("respond -- sudo reboot", "needs -- COMMAND"),
        ("respond t --jobs 0 -- cat", "1 to 256"),
    ])
    func refusalNamesTheCause(line: String, cause: String) throws {
        let error = try #require(thrown(PeerError.self) { try parse(line) })
        #expect(error.message.contains(cause))
        #expect(ExitStatus(error.name) == .usage)
    }

    @Test func onlyAMessageMayHoldBytesThatAreNotUTF8() throws {
        let (send, bob, odd) = (Array("send".utf8), Array("bob".utf8), [UInt8]([0x61, 0xFF]))
        #expect(try invocation(ArgumentParser.parse([send, bob, odd])).arguments["MESSAGE"] == [odd])
        #expect(throws: PeerError.invalid(#"PEER: "a\xff" is not UTF-8"#)) {
            try ArgumentParser.parse([send, odd, bob])
        }
    }

    @Test func theLastGlobalOptionWins() throws {
        #expect(
            try invocation(parse("--timeout 1 id --timeout 2m")).value(of: .timeout) == Duration.seconds(120))
    }
}

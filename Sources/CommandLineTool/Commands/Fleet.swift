import ControlClient
import ControlProtocol
import Glibc
import Linux
import Model

private let fleetName = Argument(name: "NAME", kind: .text, summary: "What to call it")
private let token = Argument(
    name: "TOKEN", kind: .bytes, count: .any,
    summary: "From `peerctl fleet token`; - reads it from standard input")
private let discardKey = Option(name: "discard-key", summary: "Delete this machine's copy of the signing key")
private let uses = Option(
    name: "uses", value: ("N", .number), summary: "How many machines may join with it (default: 1)")
private let life = Option(name: "ttl", value: ("TIME", .duration), summary: "How long it lasts (default: 1d)")
private let listing = Option(name: "list", summary: "List the tokens, without their secrets")
private let withdrawal = Option(
    name: "withdraw", value: ("ID", .text), summary: "Withdraw the token with this ID")
private let ruleFile = Argument(
    name: "FILE", kind: .path, count: .optional,
    summary: "Allow= lines to replace them with; - is standard input")
/// Far more than a token, a key or the longest rules take.
private let maxInputBytes = 1 << 20

extension Option {
    static let givenRole = Option(
        name: "role", value: ("ROLE", .label), repetition: .adds, summary: "A role to give")
}

extension Command {
    static let needsSigningKey =
        "It needs root or the daemon's own user, on a machine that has the signing key."

    static let fleet = Command(
        name: "fleet", usage: ["[COMMAND]"], summary: "Explain the commands for fleets",
        details:
            "In a fleet, each machine has a signed name and roles, rules say who may do what, and a removal spreads by itself.",
        examples: ["peerctl fleet"],
        run: { try $0.console.print(Help.page(for: $0.invocation.command)) })

    static let fleetCreate = Command(
        name: "fleet create", usage: ["NAME"],
        summary: "Make a fleet, with this machine as its administrator",
        details:
            "This machine keeps the signing key, and from now on turns strangers away. \(needsPrivilege)",
        arguments: [fleetName], examples: ["sudo peerctl fleet create shops"],
        run: { context in
            let name = DisplayName(unchecked: context.invocation.text(of: fleetName))
            try context.show(context.call(Methods.fleetCreate) { $0.name = name }) {
                [$0.sentence(starting: "made")]
            }
        })

    static let fleetToken = Command(
        name: "fleet token", usage: ["[--role ROLE]... [--uses N] [--ttl TIME]", "--list", "--withdraw ID"],
        summary: "Print a token with which machines can join",
        details: "Keep it secret. Its ID is its first 8 characters. \(needsSigningKey)",
        options: [.givenRole, uses, life, listing, withdrawal],
        examples: [
            "sudo peerctl fleet token --role kiosk --uses 30 --ttl 7d", "sudo peerctl fleet token --list",
        ],
        check: { invocation in
            let forms = [[listing], [withdrawal], [.givenRole, uses, life]]
            guard forms.count(where: { $0.contains(where: invocation.has) }) <= 1 else {
                throw invocation.command.misuse("give --list or --withdraw by itself")
            }
        },
        run: runToken)

    static let fleetJoin = Command(
        name: "fleet join", usage: ["TOKEN", "-"], summary: "Join a fleet",
        details:
            "An administrator's machine must be in reach. A machine whose key has been added gives the fleet's ID in place"
            + " of a token. Other users can see a command line, so prefer standard input. \(needsPrivilege)",
        arguments: [token], examples: ["sudo peerctl fleet join - < token"],
        check: { invocation in
            guard !invocation.words(of: token).isEmpty else {
                throw invocation.command.misuse("fleet join needs TOKEN, or - for standard input")
            }
        },
        run: { context in
            let words = context.invocation.words(of: token)
            let bytes = try words == [Array("-".utf8)] ? context.allInput() : Array(words.joined())
            let call = Call(Methods.fleetJoin) {
                $0.token = String(decoding: bytes, as: UTF8.self)
                $0.timeout = context.timeout
            }
            let reply = try context.connect().call(
                call, timeout: (context.timeout ?? Limits.sendTimeout) + Client.margin)
            try context.show(Received<FleetReply>(reply)) { [$0.sentence(starting: "joined")] }
        })

    static let fleetLeave = Command(
        name: "fleet leave", summary: "Forget the fleet on this machine",
        details: "The others count it as a member until it is removed. \(needsPrivilege)",
        options: [discardKey], examples: ["sudo peerctl fleet leave"],
        run: { context in
            try context.show(
                context.call(Methods.fleetLeave) { $0.discardsKey = context.invocation.has(discardKey) })
        })

    static let fleetRules = Command(
        name: "fleet rules", usage: ["[FILE]"], summary: "Print the fleet's rules, or check and replace them",
        details:
            "Each line is Allow=WHO ACTIONS TOPICS [at ROLE]; see peerd.conf(5). Replacing them needs root or the"
            + " daemon's own user, on a machine that has the signing key.",
        arguments: [ruleFile], examples: ["peerctl fleet rules > rules", "sudo peerctl fleet rules rules"],
        run: runRules)

    static let fleetExport = Command(
        name: "fleet export", summary: "Print the fleet's signing key",
        details: "Whoever has it controls the fleet. \(needsSigningKey)",
        examples: ["umask 077 && sudo peerctl fleet export > fleet.key"],
        run: { context in
            try context.show(context.call(Methods.fleetExport)) {
                $0.key.split(separator: "\n").map(String.init)
            }
        })

    static let fleetImport = Command(
        name: "fleet import", summary: "Become an administrator, by a key on standard input",
        details: "This machine need not be a member yet. \(needsPrivilege)",
        examples: ["sudo peerctl fleet import < fleet.key"],
        run: { context in
            let key = String(decoding: try context.allInput(), as: UTF8.self)
            try context.show(context.call(Methods.fleetImport) { $0.key = key }) {
                [$0.sentence(starting: "has the signing key of")]
            }
        })
}

extension FleetReply {
    fileprivate func sentence(starting deed: String) -> String {
        let roles =
            fleet.roles.isEmpty
            ? "no role"
            : "the \(fleet.roles.count == 1 ? "role" : "roles") \(fleet.roles.joined(separator: ", "))"
        return "\(name) \(deed) the fleet \(fleet.id.label(name: fleet.name)), with \(roles)".printable
    }
}

extension Context {
    fileprivate func allInput() throws -> [UInt8] { try console.readAll(upTo: maxInputBytes) }
}

private func runToken(_ context: Context) throws {
    let invocation = context.invocation
    if let id: String = invocation.value(of: withdrawal) {
        return try context.show(context.call(Methods.fleetWithdraw) { $0.id = id })
    }
    guard !invocation.has(listing) else {
        return try context.show(context.call(Methods.fleetTokens)) {
            context.console.table(heading: ["ID", "ROLES", "USED", "STATE", "TTL"], $0.tokens.map(row))
        }
    }
    let reply = try context.call(Methods.fleetToken) {
        $0.roles = invocation.value(of: .givenRole) ?? []
        $0.uses = invocation.value(of: uses) ?? 1
        $0.ttl = invocation.value(of: life)
    }
    try context.show(reply) { [$0.token] }
}

private func row(for token: TokenSummary) -> [Cell] {
    [
        Cell(token.id), Cell(orDash: token.roles.joined(separator: ",")), Cell("\(token.used)/\(token.uses)"),
        Cell(token.state.rawValue), Cell(orDash: token.ttl?.asSpan),
    ]
}

private func runRules(_ context: Context) throws {
    guard let path = context.invocation.words(of: ruleFile).first else {
        return try context.show(context.call(Methods.fleetRules)) {
            $0.rules.split(separator: "\n", omittingEmptySubsequences: false).dropLast().map { line in
                line.split(separator: "\t", omittingEmptySubsequences: false).map { String($0).printable }
                    .joined(separator: "\t")
            }
        }
    }
    let bytes: [UInt8]
    do {
        bytes =
            try path == Array("-".utf8)
            ? context.allInput() : Files.read(String(decoding: path, as: UTF8.self), limit: maxInputBytes)
    } catch let error as SystemError where error.code == EFBIG {
        throw PeerError(.tooLarge, "\"\(path.escaped)\" is far over the 128 KiB that rules may take")
    }
    try context.show(context.call(Methods.fleetRules) { $0.rules = bytes })
}

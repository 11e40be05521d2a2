import Membership
import Model
import Settings

/// The same bytes as a token, as a file of rules, and as a fleet's record: its key, a newline and its body.
enum FleetTarget: FuzzTarget {
    static let name = "fleet"
    static var words: [[UInt8]] {
        (String.awkward + ["Allow=", "role:", "peer:", "user:", " at ", "*member/", "*removed/", "*token/"])
            .map(\.bytes)
    }

    static func seeds() throws -> [[UInt8]] {
        let id = JoinToken.ID(bytes: [1, 2, 3, 4, 5])
        let member = Member(name: try DisplayName("zoë"), roles: [Member.administrator])
        let terms = TokenTerms(
            roles: member.roles, uses: 3, issuer: .placeholder, deadline: .seconds(9),
            expiry: Timestamp(unixMilliseconds: 7))
        let records: [FleetRecord?] = [
            .name(member.name), .rules(.standard), .member(.placeholder, member, token: id),
            .removal(.placeholder, name: "a", token: id, salt: 1), id.map { .token($0, terms) },
            id.map { .withdrawal($0, spared: [Array(1...12)], salt: 2) },
        ]
        let token = JoinToken(
            fleet: .placeholder, id: id, secret: Array(repeating: 6, count: JoinToken.secretBytes))
        return records.compactMap { $0.map { $0.key.text.bytes + [10] + $0.body } }
            + [token.text.bytes, RuleFile.standard.text.bytes, "a/*/c,a/b*".bytes]
    }

    static func run(_ input: [UInt8]) throws {
        let text = String(decoding: input, as: UTF8.self)
        do throws(PeerError) {
            let token = try JoinToken(text)
            check((try? JoinToken(token.text)) == token, "a token reads back")
        } catch {
            check(error.message.hasPrefix("the token is mistyped"), "a bad token is said to be")
        }
        do throws(PeerError) {
            let file = try RuleFile(input)
            check(
                RuleFile(salvaging: file.text.bytes).rules == file.rules,
                "members read the rules that were checked")
        } catch {
            checkPrintable(error.message)
        }
        checkRecord(input)
        checkNarrowing(text)
    }

    private static func checkRecord(_ input: [UInt8]) {
        let head = input.prefix { $0 != 10 }
        let key = Topic(unchecked: String(decoding: head, as: UTF8.self))
        var state = FleetState(id: .placeholder)
        guard
            let record = state.apply(
                key, version: 1, fingerprint: 1, body: Array(input.dropFirst(head.count + 1)))
        else { return }
        check(record.key == key, "a record has one key")
        if case .rules = record { return }
        check(FleetRecord(key: key, body: record.body) == record, "a record reads back")
        guard case .token(let id, _) = record else { return }
        let clocks = FleetState.Clocks(
            ownID: .placeholder, queueClock: .seconds(1), date: Timestamp(unixMilliseconds: .max))
        check(state.status(of: id, by: clocks) != nil, "a token has a status")
    }

    private static func checkNarrowing(_ text: String) {
        guard let (one, other) = text.cut(at: ","), let wanted = try? TopicFilter(one),
            let allowed = try? TopicFilter(other)
        else { return }
        for filter in TopicScope([allowed]).narrowing(wanted) {
            let topic = String(
                decoding: filter.text.utf8.map { $0 == UInt8(ascii: "*") ? 120 : $0 }, as: UTF8.self)
            check(wanted.matches(topic) && allowed.matches(topic), "narrowing matches only what both do")
        }
    }
}

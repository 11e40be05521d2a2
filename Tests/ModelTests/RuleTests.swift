import Testing

@testable import Model

struct RuleTests {
    @Test(arguments: [
        ("member read *", "member read *"),
        ("  Role:admin\tALL  * ", "role:admin all *"),
        ("member set,file , send a/*, b AT admin", "member send,file,set a/*,b at admin"),
        ("unix-group:tills read */total", "unix-group:tills read */total"),
    ])
    func aRuleReadsAsPeopleWriteIt(text: String, plain: String) throws {
        #expect(try Rule(text).description == plain)
        #expect(try Rule(plain) == Rule(text))
    }

    @Test(arguments: [
        ("", "WHO ACTIONS TOPICS"), ("member send", "WHO ACTIONS TOPICS"),
        ("member send a at", "WHO ACTIONS TOPICS"),
        ("members send *", "did you mean \"member\""), ("roles:a send *", "did you mean \"role:a\""),
        ("member raed *", "did you mean \"read\""), ("member send a,,b", "a comma too many"),
        ("member send a*b", "inside a level"), ("peer:abcdef send *", "full peer ID"),
        ("role: send *", "not a valid name"),
        ("member send * at role:admin", "did you mean \"admin\""),
        ("member send a on admin", "\"at\" before a role"),
    ])
    func aBadRuleNamesItsFault(text: String, cause: String) {
        #expect(Result { () throws(PeerError) in try Rule(text) }.failure?.message.contains(cause) == true)
    }

    @Test func narrowingNeverMatchesMoreAndCoveringNeverLess() throws {
        var random = SeededRandom(seed: 18)
        func levels(_ choices: [String]) -> String {
            (0..<Int.random(in: 1...3, using: &random)).compactMap { _ in
                choices.randomElement(using: &random)
            }
            .joined(separator: "/")
        }
        func filter() -> TopicFilter? { try? TopicFilter(levels(["a", "ab", "b", "*", "a*", ""])) }
        var exactCount = 0
        for _ in 0..<3000 {
            guard let wanted = filter(), let allowed = filter() else { continue }
            let scope = TopicScope([allowed])
            let (narrow, wide) = (TopicScope(scope.narrowing(wanted)), TopicScope(scope.covering(wanted)))
            if narrow == wide { exactCount += 1 }
            for _ in 0..<30 {
                let topic = levels(["a", "ab", "abc", "b", ""])
                let both = wanted.matches(topic) && allowed.matches(topic)
                #expect(!narrow.matches(topic) || both, "\(wanted.text) in \(allowed.text): \(topic)")
                #expect(wide.matches(topic) || !both, "\(wanted.text) in \(allowed.text): \(topic)")
            }
        }
        #expect(exactCount > 1000)
    }

    @Test func anyOneWrongCharacterOfATokenIsNoticed() throws {
        let token = JoinToken(
            fleet: .placeholder, id: JoinToken.ID(bytes: [1, 2, 3, 4, 5]),
            secret: Array(repeating: 7, count: 16))
        let text = Array(token.text)
        #expect(try JoinToken(" \(token.text.uppercased())\r\n") == token)
        #expect(!"\(token)".contains(token.text.suffix(40)))
        for index in text.indices {
            var typed = text
            typed[index] = typed[index] == "x" ? "y" : "x"
            let error = Result { () throws(PeerError) in try JoinToken(String(typed)) }.failure
            #expect(error?.message.contains("mistyped") == true)
        }
    }

    @Test func aTakenNameGetsANumberAndStaysWithinTheLimit() throws {
        var directory = FleetDirectory(id: .placeholder)
        let long = try DisplayName(String(repeating: "é", count: 31))
        var names: [String] = []
        for (number, wanted) in [try DisplayName("Kiosk"), try DisplayName("kiosk"), long, long].enumerated()
        {
            let name = directory.freeName(like: wanted)
            directory.set(
                Member(name: name, roles: []), for: PeerID(bytes: Array(repeating: UInt8(number), count: 32))!
            )
            names.append(name.text)
        }
        #expect(names == ["Kiosk", "kiosk-2", long.text, String(repeating: "é", count: 30) + "-2"])
        #expect(directory.sharedNames.isEmpty)
    }
}

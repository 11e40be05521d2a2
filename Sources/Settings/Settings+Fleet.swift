import Linux
import Model

extension Settings {
    /// A user or a group that does not exist is an error, since the rule would leave whoever
    /// was meant unlimited.
    mutating func addRule(_ text: String) throws(PeerError) {
        var rule = try Rule(text)
        if case .user(let name) = rule.who { rule.unixID = Accounts.user(name)?.id }
        if case .unixGroup(let name) = rule.who { rule.unixID = Accounts.group(name) }
        guard rule.unixID != nil || !rule.who.isLocal else {
            throw .invalid(
                "\(rule.who.description.quoted) names nobody on this machine; give a name or a number that does"
            )
        }
        guard rules.count < Rule.maxCount else {
            throw .invalid("there are more than \(Rule.maxCount) rules")
        }
        rules.append(rule)
    }

    /// The file may be deleted once it has served, so its absence is no error here.
    mutating func loadJoinToken(from path: String) throws {
        joinTokenFile = path
        joinToken = nil
        guard try Files.status(of: path) != nil else { return }
        let text = try ConfigFile.lines(of: path).map(\.text).joined()
        do { joinToken = try JoinToken(text) } catch { throw PeerError.invalid("\(path): \(error)") }
    }
}

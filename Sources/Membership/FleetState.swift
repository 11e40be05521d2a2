import Model
import Settings

/// What a fleet's records come to. The order in which they are applied makes no difference.
package struct FleetState: Sendable {
    package enum TokenStatus: Equatable, Sendable {
        case open(timeLeft: Duration)
        case usedUp, expired, withdrawn
        /// Another administrator made it, and the two machines do not both know the date.
        case undated
    }

    /// What this machine knows of the time.
    package struct Clocks {
        let ownID: PeerID
        let queueClock: Duration
        let date: Timestamp

        package init(ownID: PeerID, queueClock: Duration, date: Timestamp) {
            self.ownID = ownID
            self.queueClock = queueClock
            self.date = date
        }
    }

    package private(set) var directory: FleetDirectory
    package private(set) var rules = RuleFile(salvaging: [])
    package private(set) var tokens: [JoinToken.ID: TokenTerms] = [:]

    /// The keys that one administrator enrolled with a token which another had withdrawn.
    /// They are no members.
    package private(set) var annulled: Set<PeerID> = []

    private var stamps: [Topic: (version: Int64, fingerprint: UInt64)] = [:]
    /// Each key that has joined with a token, and with which. Administrators who were apart may
    /// have seen it use two.
    private var tokensUsed: [PeerID: JoinToken.ID] = [:]
    private var useCounts: [JoinToken.ID: Int] = [:]
    private var withdrawn: Set<JoinToken.ID> = []
    /// For each token, the members that all its withdrawals have spared.
    private var spared: [JoinToken.ID: Set<[UInt8]>] = [:]

    package init(id: PeerID) { directory = FleetDirectory(id: id) }

    package func isNews(_ key: Topic, version: Int64, fingerprint: UInt64) -> Bool {
        stamps[key].map { (version, fingerprint) > $0 } ?? true
    }

    /// Returns the record, unless it is old or cannot be read.
    @discardableResult
    package mutating func apply(_ key: Topic, version: Int64, fingerprint: UInt64, body: [UInt8])
        -> FleetRecord?
    {
        guard isNews(key, version: version, fingerprint: fingerprint),
            let record = FleetRecord(key: key, body: body)
        else { return nil }
        stamps[key] = (version, fingerprint)
        switch record {
        case .name(let name): directory.name = name
        case .rules(let file):
            rules = file
            directory.rules = file.rules
        case .member(let id, let member, let token):
            directory.set(member, for: id)
            if let old = tokensUsed[id] { useCounts[old]? -= 1 }
            tokensUsed[id] = token
            annulled.remove(id)
            guard let token else { break }
            annulUnlessSpared(id, by: token)
            useCounts[token, default: 0] += 1
            if directory.removed[id] != nil { withdrawn.insert(token) }
        case .removal(let id, let name, let token, _):
            directory.remove(id, name: name)
            withdrawn.formUnion([token, tokensUsed[id]].compactMap { $0 })
        case .token(let id, let terms): tokens[id] = terms
        case .withdrawal(let token, let starts, _):
            withdrawn.insert(token)
            spared[token] = spared[token]?.intersection(starts) ?? Set(starts)
            for id in users(of: token) { annulUnlessSpared(id, by: token) }
        }
        return record
    }

    package func token(usedBy id: PeerID) -> JoinToken.ID? { annulled.contains(id) ? nil : tokensUsed[id] }

    /// The record that withdraws the token, unless there is one.
    package func withdrawal(of token: JoinToken.ID, salt: UInt64) -> FleetRecord? {
        guard spared[token] == nil else { return nil }
        return .withdrawal(token, spared: users(of: token).sorted().map(Self.start), salt: salt)
    }

    package func uses(of token: JoinToken.ID) -> Int { useCounts[token, default: 0] }

    /// Nil if there is no such token.
    package func status(of token: JoinToken.ID, by clocks: Clocks) -> TokenStatus? {
        guard !withdrawn.contains(token) else { return .withdrawn }
        guard let terms = tokens[token] else { return nil }
        guard uses(of: token) < terms.uses else { return .usedUp }
        let timeLeft: Duration
        if terms.issuer == clocks.ownID {
            timeLeft = terms.deadline - clocks.queueClock
        } else if let expiry = terms.expiry, clocks.date.isCredible {
            timeLeft = .milliseconds(expiry.unixMilliseconds - clocks.date.unixMilliseconds)
        } else {
            return .undated
        }
        return timeLeft > .zero ? .open(timeLeft: timeLeft) : .expired
    }

    /// The records that give each member a name of its own. Of those that share one, the lowest ID keeps it.
    package var renamings: [FleetRecord] {
        var directory = directory
        var records: [FleetRecord] = []
        for name in directory.sharedNames.sorted() {
            for id in directory.members(named: name).sorted().dropFirst() {
                guard var member = directory.members[id] else { continue }
                member.name = directory.freeName(like: member.name)
                directory.set(member, for: id)
                records.append(.member(id, member, token: tokensUsed[id]))
            }
        }
        return records
    }

    private static func start(of id: PeerID) -> [UInt8] { Array(id.bytes.prefix(FleetRecord.sparedBytes)) }

    private func users(of token: JoinToken.ID) -> [PeerID] {
        directory.members.keys.filter { tokensUsed[$0] == token }
    }

    private mutating func annulUnlessSpared(_ id: PeerID, by token: JoinToken.ID) {
        guard directory.members[id] != nil, spared[token]?.contains(Self.start(of: id)) == false else {
            return
        }
        directory.drop(id)
        annulled.insert(id)
    }
}

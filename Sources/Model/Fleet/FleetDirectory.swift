/// What a fleet has signed of one machine.
package struct Member: Hashable, Sendable {
    package static let maxRoles = 16
    package static let administrator = Label(unchecked: "admin")

    package var name: DisplayName
    package var roles: [Label]

    package init(name: DisplayName, roles: [Label]) {
        self.name = name
        self.roles = roles
    }
}

/// A fleet as this machine knows it: who is in it, who has been put out, and its rules.
package struct FleetDirectory: Sendable {
    package static let maxMembers = 10_000

    /// The hash of its signing key.
    package let id: PeerID
    /// Nil until its record has come.
    package var name: DisplayName?
    package var rules: [Rule] = []
    package private(set) var members: [PeerID: Member] = [:]
    /// Each with the name that it had, or an empty one.
    package private(set) var removed: [PeerID: String] = [:]
    /// The folded names that administrators who were apart have given to more than one member.
    package private(set) var sharedNames: Set<String> = []

    private var idsByName: [String: [PeerID]] = [:]
    /// Folded.
    private var removedNames: Set<String> = []

    package init(id: PeerID) { self.id = id }

    /// Case does not count.
    package func members(named name: String) -> [PeerID] { idsByName[name.lowercased(), default: []] }

    /// In the order of their names.
    package func members(withRole role: Label) -> [PeerID] {
        members.filter { $0.value.roles.contains(role) }
            .map { (name: $0.value.name.folded, id: $0.key) }
            .sorted { ($0.name, $0.id) < ($1.name, $1.id) }.map(\.id)
    }

    /// It does nothing for a key that has been removed.
    package mutating func set(_ member: Member, for id: PeerID) {
        guard removed[id] == nil else { return }
        drop(id)
        members[id] = member
        idsByName[member.name.folded, default: []].append(id)
        if members(named: member.name.text).count > 1 { sharedNames.insert(member.name.folded) }
    }

    /// Administrators who were apart may each have removed it, under different names. The greatest is shown,
    /// so that all members agree.
    package mutating func remove(_ id: PeerID, name: String) {
        removed[id] = max(removed[id] ?? "", name)
        removedNames.insert(name.lowercased())
        drop(id)
    }

    /// `wanted` if no member has that, and otherwise the first of `wanted-2`, `wanted-3` and so on that is
    /// free. A name that spells a peer ID counts as taken, since a command would take it for that peer.
    /// So does a removed member's, or repeating its removal would remove its replacement.
    package func freeName(like wanted: DisplayName) -> DisplayName {
        var name = wanted
        var number = 1
        while idsByName[name.folded] != nil || removedNames.contains(name.folded) || PeerID(name.text) != nil
        {
            number += 1
            let ending = "-\(number)"
            var start = wanted.text.unicodeScalars
            while String(start).utf8.count + ending.utf8.count > Limits.nameBytes { start.removeLast() }
            name = DisplayName(salvaging: String(start) + ending)
        }
        return name
    }

    package mutating func drop(_ id: PeerID) {
        guard let name = members.removeValue(forKey: id)?.name.folded else { return }
        let others = idsByName[name, default: []].filter { $0 != id }
        idsByName[name] = others.isEmpty ? nil : others
        if others.count < 2 { sharedNames.remove(name) }
    }
}

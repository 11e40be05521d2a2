import Glibc

/// The machine's users and groups. A look-up blocks for as long as the name service takes, and any
/// thread may make one.
package enum Accounts {
    package struct User: Sendable {
        package let id: uid_t
        package let groups: [gid_t]

        package init(id: uid_t, groups: [gid_t]) {
            self.id = id
            self.groups = groups
        }
    }

    /// A group's entry lists its members.
    private static let entryBytes = 1 << 20
    /// The kernel's `NGROUPS_MAX`.
    private static let maxGroups = 65536

    /// A number that names nobody stands for itself.
    package static func user(_ name: String) -> User? {
        let ids = lookUp(
            passwd(), taking: { ($0.pw_uid, $0.pw_gid) }, by: { getpwnam_r(name, $0, $1, $2, $3) })
        guard let (id, group) = ids else { return uid_t(name).map { User(id: $0, groups: []) } }
        var groups = [gid_t](repeating: 0, count: maxGroups)
        var count = Int32(maxGroups)
        getgrouplist(name, group, &groups, &count)
        return User(id: id, groups: Array(groups.prefix(Int(count))))
    }

    package static func group(_ name: String) -> gid_t? {
        lookUp(Glibc.group(), taking: \.gr_gid, by: { getgrnam_r(name, $0, $1, $2, $3) }) ?? gid_t(name)
    }

    /// The number itself if the user has no name.
    package static func name(ofUser id: uid_t) -> String {
        lookUp(passwd(), taking: { String(cString: $0.pw_name) }, by: { getpwuid_r(id, $0, $1, $2, $3) })
            ?? String(id)
    }

    /// The number itself if the group has no name.
    package static func name(ofGroup id: gid_t) -> String {
        lookUp(Glibc.group(), taking: { String(cString: $0.gr_name) }, by: { getgrgid_r(id, $0, $1, $2, $3) })
            ?? String(id)
    }

    /// Nil if there is no such entry. Its strings last only until `take` returns.
    private static func lookUp<Entry, Value>(
        _ blank: Entry, taking take: (Entry) -> Value,
        by call: (
            UnsafeMutablePointer<Entry>, UnsafeMutablePointer<CChar>, Int,
            UnsafeMutablePointer<UnsafeMutablePointer<Entry>?>
        ) -> Int32
    ) -> Value? {
        var entry = blank
        var found: UnsafeMutablePointer<Entry>?
        let buffer = UnsafeMutablePointer<CChar>.allocate(capacity: entryBytes)
        defer { buffer.deallocate() }
        return call(&entry, buffer, entryBytes, &found) == 0 && found != nil ? take(entry) : nil
    }
}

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
        var entry = passwd()
        var found: UnsafeMutablePointer<passwd>?
        var buffer = [CChar](repeating: 0, count: entryBytes)
        guard getpwnam_r(name, &entry, &buffer, buffer.count, &found) == 0, found != nil else {
            return uid_t(name).map { User(id: $0, groups: []) }
        }
        var groups = [gid_t](repeating: 0, count: maxGroups)
        var count = Int32(maxGroups)
        getgrouplist(name, entry.pw_gid, &groups, &count)
        return User(id: entry.pw_uid, groups: Array(groups.prefix(Int(count))))
    }

    package static func group(_ name: String) -> gid_t? {
        var entry = Glibc.group()
        var found: UnsafeMutablePointer<Glibc.group>?
        var buffer = [CChar](repeating: 0, count: entryBytes)
        guard getgrnam_r(name, &entry, &buffer, buffer.count, &found) == 0, found != nil else {
            return gid_t(name)
        }
        return entry.gr_gid
    }

    /// The number itself if the user has no name.
    package static func name(ofUser id: uid_t) -> String {
        var entry = passwd()
        var found: UnsafeMutablePointer<passwd>?
        let buffer = UnsafeMutablePointer<CChar>.allocate(capacity: entryBytes)
        defer { buffer.deallocate() }
        guard getpwuid_r(id, &entry, buffer, entryBytes, &found) == 0, found != nil else { return String(id) }
        return String(cString: entry.pw_name)
    }

    /// The number itself if the group has no name.
    package static func name(ofGroup id: gid_t) -> String {
        var entry = Glibc.group()
        var found: UnsafeMutablePointer<Glibc.group>?
        let buffer = UnsafeMutablePointer<CChar>.allocate(capacity: entryBytes)
        defer { buffer.deallocate() }
        guard getgrgid_r(id, &entry, buffer, entryBytes, &found) == 0, found != nil else { return String(id) }
        return String(cString: entry.gr_name)
    }
}
